"""A script's table with a value and a NULL of every column type."""

EVERY_TYPE = """
table([true, NULL] as flag, [1h, NULL] as small, [7, NULL] as n, [7l, NULL] as big, [1.5f, NULL] as single,
    [2.5, NULL] as price, symbol(["é", ""]) as sym, ["note", ""] as note, blob(["raw", ""]) as raw,
    [1969.12.31, NULL] as day, [2024.03M, NULL] as month, [09:30m, NULL] as minute, [09:30:01, NULL] as second,
    [09:30:01.002, NULL] as time, [09:30:01.000000003, NULL] as nanotime, [2024.03.01T09:30:01, NULL] as moment,
    datehour([2024.03.01T09:00:00, NULL]) as hour, [2024.03.01T09:30:01.002, NULL] as stamp,
    [2024.03.01T09:30:01.000000003, NULL] as nanostamp, decimal64(["-1.25", ""], 2) as amount,
    array(INT[], 0).append!([1 NULL 3, 4 5]) as sizes)
"""
