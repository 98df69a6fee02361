"""Files in and out.

A format turns a file into `Sheet`s of the user's own cells, and nothing more. `utterances` and `dialogues`
then work out what the columns mean. `format.py` says what a format is, and `registry.py` lists them.
"""
