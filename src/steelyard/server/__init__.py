"""The viewer, the team server, and the client that talks to it."""
