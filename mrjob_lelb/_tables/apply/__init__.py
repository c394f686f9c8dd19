"""`apply`: a user's function for each group of a table.

Maps send typed columns by key (`reading`). A reduce task sorts them into groups (`groups`), and its child
process calls the function on each (`calling`, `frames`). The driver gives all results one schema (`results`).
"""
