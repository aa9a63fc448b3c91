# Makes up ten minutes of a market in four symbols, as three CSV files.
BEGIN {
    split("AAA BBB CCC DDD", symbols)
    print "time,sym,price,qty" > "trades.csv"
    print "time,sym,bid,ask" > "quotes.csv"
    for (i = 0; i < 6000; i++) {
        ms = int(i / 2) * 200
        row = sprintf("2024-03-01T09:%02d:%06.3f,%s", 30 + ms / 60000, ms % 60000 / 1000, symbols[1 + i % 4])
        mid = 100 + i % 4 * 20 + sin(i / 90 + i % 4) + 0.2 * sin(i * 1.7)
        printf "%s,%.2f,%d\n", row, mid, 1 + i * 7 % 500 > "trades.csv"
        printf "%s,%.2f,%.2f\n", row, mid - 0.01, mid + 0.01 > "quotes.csv"
    }
    print "time,sym,halted\n2024-03-01T09:33:00.000,BBB,true\n2024-03-01T09:35:00.000,BBB,false" > "halts.csv"
}
