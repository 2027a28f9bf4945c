"""A small machine for arithmetic on arrays, which runs a whole solver without returning to Python.

A NumPy call takes about 400 ns however small its arrays are, and a Newton step needs thousands. Compiling each problem
would take seconds. So only a short interpreter is compiled, and each problem is a table for it.

`code` records array expressions, `optimiser` shortens the record, and `linker` lays it out for given sizes.
`kernel` compiles the `interpreter`, and `running` calls it.
"""
