"""The database's tables, as the steps that lead from an empty file to today's version.

The version of a database is the number of steps it has taken. A released step never changes.
"""

MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        """CREATE TABLE profiles (
            name TEXT PRIMARY KEY,
            head INTEGER NOT NULL DEFAULT 0,  -- seq of the last lesson
            erased INTEGER NOT NULL DEFAULT 0,  -- a model from before this seq cannot catch up
            senders INTEGER NOT NULL DEFAULT 0,  -- counts the changes to `senders`
            token TEXT NOT NULL  -- random; ties a model file to this ledger
        )""",
        # The ledger. A row adds an example, takes back an earlier one (`undoes`), or both.
        """CREATE TABLE lessons (
            profile TEXT NOT NULL,
            seq INTEGER NOT NULL,
            identity TEXT NOT NULL,
            label TEXT,  -- ham or spam; NULL only takes back
            weak INTEGER NOT NULL,
            source TEXT NOT NULL,
            at REAL NOT NULL,
            undoes INTEGER,
            was TEXT,  -- the label before, such as 'weak ham'
            current INTEGER NOT NULL,  -- this is the message's label today
            held INTEGER NOT NULL,  -- and the model holds it as an example
            PRIMARY KEY (profile, seq)
        )""",
        "CREATE UNIQUE INDEX lessons_current ON lessons (profile, identity) WHERE current = 1",
        "CREATE INDEX lessons_held ON lessons (profile, held, label, weak, seq)",
        """CREATE TABLE excerpts (
            profile TEXT NOT NULL,
            seq INTEGER NOT NULL,
            excerpt BLOB NOT NULL,
            PRIMARY KEY (profile, seq)
        )""",
        """CREATE TABLE senders (
            profile TEXT NOT NULL,
            kind TEXT NOT NULL,
            value TEXT NOT NULL,
            at REAL NOT NULL,
            PRIMARY KEY (profile, kind, value)
        )""",
        """CREATE TABLE decisions (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            profile TEXT NOT NULL,
            identity TEXT NOT NULL,
            door TEXT NOT NULL,
            account TEXT,
            at REAL NOT NULL,
            label TEXT NOT NULL,
            score REAL NOT NULL,
            sender TEXT NOT NULL,
            subject TEXT NOT NULL,
            excerpt BLOB NOT NULL
        )""",
        "CREATE INDEX decisions_identity ON decisions (profile, identity)",
        # A search reads only this, not the rows with their excerpts.
        "CREATE INDEX decisions_at ON decisions (profile, at, label, sender, subject)",
        "CREATE INDEX decisions_score ON decisions (profile, score)",
        """CREATE TABLE accounts (
            name TEXT PRIMARY KEY,
            profile TEXT NOT NULL DEFAULT '',
            origin TEXT NOT NULL,  -- the server and login, or the path
            started REAL NOT NULL,
            clock REAL NOT NULL DEFAULT 0,
            last_mail REAL,
            last_lesson REAL
        )""",
        """CREATE TABLE folders (
            account TEXT NOT NULL,
            name TEXT NOT NULL,
            role TEXT NOT NULL,
            epoch TEXT NOT NULL,
            floor INTEGER NOT NULL,
            PRIMARY KEY (account, name)
        )""",
        # See store.copies.Copy.
        """CREATE TABLE copies (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            account TEXT NOT NULL,
            folder TEXT NOT NULL,
            key TEXT,
            role TEXT NOT NULL,
            flags INTEGER NOT NULL,
            arrived REAL NOT NULL,
            size INTEGER NOT NULL,
            since REAL NOT NULL,
            todo TEXT,
            tick REAL,
            identity TEXT,
            receipts TEXT NOT NULL,
            keep_at REAL,
            crossed REAL,
            bounces INTEGER NOT NULL,
            attempts INTEGER NOT NULL,
            retry_at REAL NOT NULL
        )""",
        "CREATE UNIQUE INDEX copies_key ON copies (account, folder, key)",
        "CREATE INDEX copies_identity ON copies (identity, account)",
        "CREATE INDEX copies_arrived ON copies (account, arrived, size)",
        "CREATE INDEX copies_todo ON copies (account, todo) WHERE todo IS NOT NULL",
        "CREATE INDEX copies_tick ON copies (account, tick) WHERE tick IS NOT NULL",
        "CREATE INDEX copies_came ON copies (account, tick)"
        " WHERE tick IS NOT NULL AND key IS NOT NULL",
        "CREATE INDEX copies_unread ON copies (account, role, arrived)"
        " WHERE tick IS NOT NULL AND key IS NULL AND identity IS NULL",
        "CREATE INDEX copies_keep ON copies (account, keep_at) WHERE keep_at IS NOT NULL",
        "CREATE INDEX copies_gone ON copies (account, since) WHERE key IS NULL",
        # The journal of our own moves.
        """CREATE TABLE moves (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            account TEXT NOT NULL,
            copy INTEGER NOT NULL,
            identity TEXT NOT NULL,
            source TEXT NOT NULL,
            target TEXT NOT NULL,  -- a role
            reason TEXT NOT NULL,
            about TEXT NOT NULL,
            cause TEXT,  -- identity of the dragged message that it follows
            state TEXT NOT NULL,
            at REAL NOT NULL,
            tick REAL
        )""",
        "CREATE INDEX moves_state ON moves (account, state, id)",
        "CREATE INDEX moves_identity ON moves (account, identity)",
        "CREATE INDEX moves_cause ON moves (account, cause) WHERE cause IS NOT NULL",
        # What each daemon last said of each of its workers.
        """CREATE TABLE health (
            node TEXT NOT NULL,
            worker TEXT NOT NULL,
            state TEXT NOT NULL,
            detail TEXT NOT NULL,
            since REAL NOT NULL,
            PRIMARY KEY (worker, node)
        )""",
        # A shared database holds these three, which are otherwise files in the state folder.
        "CREATE TABLE beats (account TEXT PRIMARY KEY, at REAL NOT NULL)",
        "CREATE TABLE files (name TEXT PRIMARY KEY, content BLOB NOT NULL)",
        """CREATE TABLE checkpoints (
            profile TEXT NOT NULL,
            version INTEGER NOT NULL,  -- of the learner
            seq INTEGER NOT NULL,
            model BLOB NOT NULL,
            PRIMARY KEY (profile)
        )""",
    ),
    # Puts UIDs, which are kept as text, in the order of numbers.
    (
        "CREATE INDEX copies_uid ON copies (account, folder, length(key), key)"
        " WHERE length(key) <= 10",
    ),
    # What `profiles.senders` came to when the row was added, so that a reader takes only the news.
    (
        "ALTER TABLE senders ADD COLUMN added INTEGER NOT NULL DEFAULT 0",
        "CREATE INDEX senders_added ON senders (profile, added)",
    ),
    ("CREATE INDEX moves_copy ON moves (copy)",),
)
