"""The named corpora. `corpora` lists and loads them; `builder` and `export` need `datasets`."""
