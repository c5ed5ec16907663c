# One image for the server, its workers and the judge. It is untested: see docs/teams.md.
FROM docker.io/library/python:3.12-slim

# Valgrind counts instructions. Add the toolchains and packages that your benchmarks need.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git valgrind \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md LICENSE /source/
COPY src /source/src
RUN pip install --no-cache-dir '/source[server,parquet]' && rm -r /source

RUN useradd --create-home --uid 1000 steelyard && install -d -o steelyard /data
USER steelyard
WORKDIR /home/steelyard
ENV STEELYARD_HOME=/data
VOLUME /data

EXPOSE 8471 8786
ENTRYPOINT ["steelyard"]
CMD ["--help"]
