"""Seeded random tables and conditions, with the values at each type's edges."""

import random

from serving import quoted

REALS = ["NaN", "Infinity", "-Infinity", "-0", "0.1", "1e-30", "1e30", "0.5", "2.5", "1.5707963267948966"]
WORDS = ["", "a", "a ", "ab", "abc", "Ab", "B", "b%", "a_c", "é", "naïve", "日本語", "it's", "x" * 130, "back\\slash"]
DAYS = ["2024-03-09", "2024-03-10", "2024-11-03", "1999-12-31", "0044-03-15 BC", "infinity", "-infinity"]
MOMENTS = [*DAYS, "2024-03-10 02:30", "2024-11-03 01:30-05", "2024-03-09 23:59:59.999999"]
# For each type: its usual values, and those at its edges.
TYPES = {
    "int2": (lambda chance: chance.randint(-9, 9), [-32768, 32767]),
    "int4": (lambda chance: chance.randint(-20, 20), [-(2**31), 2**31 - 1, 2**24 + 1]),
    "int8": (lambda chance: chance.randint(-99, 99), [-(2**63), 2**63 - 1, 2**53 + 1]),
    "float4": (lambda chance: chance.randint(-40, 40) / 10, [*REALS, "3e38", "1e-45"]),
    "float8": (
        lambda chance: chance.choice([chance.gauss(0, 3), chance.randint(-8, 8) / 4]),
        [*REALS, "1e308", "5e-324"],
    ),
    "numeric": (
        lambda chance: f"{chance.randint(-60, 60) / 10:.{chance.choice([1, 1, 70])}f}",
        [*REALS, "1e-400", "1e400", "1e230", "0.10000000000000000000001", "9007199254740993", "0.00001234"],
    ),
    "bool": (lambda chance: chance.choice("tf"), []),
    "text": (lambda chance: chance.choice(WORDS), []),
    "varchar": (lambda chance: chance.choice(WORDS), []),
    "char(6)": (lambda chance: chance.choice(WORDS[:-2]), []),
    "date": (lambda chance: chance.choice(DAYS), []),
    "time": (lambda chance: chance.choice(["00:00", "12:00:00.5", "24:00"]), []),
    "timestamp": (lambda chance: chance.choice(MOMENTS), []),
    "timestamptz": (lambda chance: chance.choice(MOMENTS), []),
    "uuid": (lambda chance: f"{chance.choice([0, 127, 128, 255]):02x}{chance.randint(0, 1):030x}", []),
    "interval": (lambda chance: chance.choice(["1 day", "24 hours", "1 month"]), []),
    "int4[]": (lambda chance: chance.choice(["{}", "{1,2,3}"]), []),
    "name": (lambda chance: chance.choice(WORDS[:5]), []),
}
WHOLE, REAL = ["int2", "int4", "int8"], ["float4", "float8", "numeric"]
COMPARABLE = [["text", "varchar", "char(6)"], ["date", "timestamp", "timestamptz"], ["time"], ["uuid"], ["interval"]]
MATHS = ["sin", "cos", "tan", "asin", "acos", "atan", "tanh", "sqrt", "cbrt", "exp", "ln", "log", "radians", "degrees"]
COLLATIONS = ["", "", ' COLLATE "C"', ' COLLATE "en-x-icu"', " COLLATE any_case"]
SET_UP = "CREATE COLLATION IF NOT EXISTS any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false);"


class RandomTable:
    def __init__(self, name, seed):
        self.name, self.chance = name, random.Random(seed)
        self.edges = self.chance.choice([0, 0.002, 0.03])
        kinds = self.chance.sample([*TYPES, "float8", "int4", "text"], len(TYPES) + 3)
        self.columns = {f"c{number}": kind for number, kind in enumerate(kinds)}

    def value(self, kind, edges):
        usual, extremes = TYPES[kind]
        return self.chance.choice(extremes) if extremes and self.chance.random() < edges else usual(self.chance)

    def constant(self, kind):
        return f"{'NULL' if self.chance.random() < 0.02 else quoted(self.value(kind, 0.05))}::{kind}"

    def insert(self, columns, rows):
        nulls = {name: self.chance.choice([0, 0, 0.1, 0.6]) for name in columns}

        def cell(name):
            return "NULL" if self.chance.random() < nulls[name] else quoted(self.value(self.columns[name], self.edges))

        values = ", ".join(f"({', '.join(map(cell, columns))})" for _ in range(rows))
        return f"INSERT INTO {self.name} ({', '.join(columns)}) VALUES {values};"

    def creation(self, rows):
        """It has dropped and added columns, long values, dead rows, and some pages that are not all-visible."""
        name, names = self.name, list(self.columns)
        early, late = names[:-4], names[-4:]
        definitions = [f"{column} {self.columns[column]}" for column in early]
        definitions.insert(3, "gone text DEFAULT 'soon dropped'")
        text = next(column for column, kind in self.columns.items() if kind == "text")
        compressed = "repeat('ab', 3000)"
        noise = "(SELECT string_agg(md5(i::text), '') FROM generate_series(1, 99) i)"
        return [
            f"{SET_UP} CREATE TABLE {name} (id serial, {', '.join(definitions)});",
            self.insert(early, rows // 2),
            f"ALTER TABLE {name} DROP gone;",
            *(f"ALTER TABLE {name} ADD {c} {self.columns[c]} DEFAULT {self.constant(self.columns[c])};" for c in late),
            self.insert(names, rows // 2),
            f"UPDATE {name} SET {text} = CASE id % 2 WHEN 0 THEN {compressed} ELSE {noise} END WHERE id % 199 = 0;",
            f"DELETE FROM {name} WHERE id % 17 = 0; VACUUM {name}; DELETE FROM {name} WHERE id % 301 = 0;",
            # These dead rows have an attribute that the table does not.
            f"BEGIN; ALTER TABLE {name} ADD extra int8; {self.insert(names, 5)} ROLLBACK;",
        ]

    def column(self, kinds):
        return self.chance.choice([name for name, kind in self.columns.items() if kind in kinds])

    def number(self, depth):
        pick, kinds = self.chance.choice, WHOLE + REAL
        if depth == 0:
            return self.column(kinds) if self.chance.random() < 0.7 else self.constant(pick(kinds))
        a, b = self.number(depth - 1), self.number(self.chance.randrange(depth))
        return pick(
            [
                *[f"({a} {pick('+-*/')} {b})"] * 4,
                f"({self.column(WHOLE)} % {pick([self.column(WHOLE), 3, -1])})",
                f"{pick(MATHS)}({a}::float8)",
                f"{pick(MATHS[:3])}({a})",
                f"{pick(['abs', 'floor', 'ceil', 'trunc', 'round', '-'])}({a})",
                f"({a})::{pick(kinds)}",
                f"({a}::float8 ^ {pick([2, 2, 3, 0.5, -2, 0])})",
                f"atan2({a}, {b})",
                f"({self.column(['date'])} {pick(['-', '+ 3 -', '- 9999999 -'])} {self.constant('date')})",
                f"length({self.column(['text'])})",
                f"coalesce({a}, {b})",
            ]
        )

    def test(self):
        pick = self.chance.choice
        kinds, operator, negation = pick(COMPARABLE), pick(["=", "<>", "<", "<=", ">", ">="]), pick(["", "NOT "])
        left = self.column(kinds) + (pick(COLLATIONS) if "text" in kinds else "")
        listed = self.column([kind for kind in TYPES if kind != "int4[]"])
        members = ", ".join(self.constant(self.columns[listed]) for _ in range(pick([1, 2, 5, 30])))
        pattern = quoted(pick(["a%", "%b%", "_", "__%", "b\\%", "%é", "%\\", "a", "%x", "A%", "%\\\\%", ""]))
        a, b = self.number(self.chance.randrange(4)), self.number(self.chance.randrange(2))
        text = pick([f"{a}::text", f"lower({self.column(['text'])})"])
        return pick(
            [
                *[f"{a} {operator} {b}"] * 6,
                f"{left} {operator} {pick([self.column(kinds), self.constant(pick(kinds))])}",
                f"{left} {operator} {self.constant(self.columns[left.split()[0]])}",
                *[f"{listed} {negation}IN ({members})"] * 2,
                f"{self.column(COMPARABLE[0])}{pick(COLLATIONS)} {negation}{pick(['LIKE', 'LIKE', 'ILIKE'])} {pattern}",
                f"{pick([self.column(TYPES), a])} IS {negation}NULL",
                f"{text} ~ {quoted(pick(['^a', '[0-4]$', 'b+', '(']))}",
                f"{a} IS {negation}DISTINCT FROM {b}",
                f"{a} {negation}BETWEEN -1 AND {b}",
                f"{self.column(['bool'])}",
            ]
        )

    def condition(self, depth):
        if depth == 0:
            return self.test()
        a, b, pick = self.condition(depth - 1), self.condition(self.chance.randrange(depth)), self.chance.choice
        truth = f"IS {pick(['', 'NOT '])}{pick(['TRUE', 'FALSE', 'UNKNOWN'])}"
        return pick([f"({a}) AND ({b})", f"({a}) AND ({b})", f"({a}) OR ({b})", f"NOT ({a})", f"({a}) {truth}"])

    def queries(self, count):
        conditions = (self.condition(self.chance.randrange(3)) for _ in range(count))
        return [f"SELECT ctid, * FROM {self.name} WHERE {condition}" for condition in conditions]
