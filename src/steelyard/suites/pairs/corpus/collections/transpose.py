def transpose(rows):
    columns = []
    for row in rows:
        if len(row) != len(rows[0]):
            raise ValueError("rows differ in length")
        for index, cell in enumerate(row):
            if index == len(columns):
                columns.append([])
            columns[index].append(cell)
    return columns
