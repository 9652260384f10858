flyball_layer(ledger LINKS flyball_policy SQLite3::SQLite3)
