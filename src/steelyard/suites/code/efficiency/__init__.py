"""How efficient right programs are: instruction counts, EvalPerf's scores, and its curation."""
