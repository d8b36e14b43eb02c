CREATE TABLE state (content TEXT);
CREATE TABLE inputs (path BLOB, number INTEGER, source BLOB, stamp BLOB, frames INTEGER, is_finished INTEGER,
    error BLOB, bytes_0 INTEGER, bytes_1 INTEGER);
CREATE TABLE outdated (number INTEGER PRIMARY KEY);
CREATE TABLE names (name BLOB PRIMARY KEY, number INTEGER, owner BLOB) WITHOUT ROWID;
CREATE TABLE labels (name BLOB PRIMARY KEY, checksum INTEGER) WITHOUT ROWID;
CREATE TABLE pending_labels (name BLOB PRIMARY KEY, content BLOB);
INSERT INTO state VALUES ('{"version": 2, "settings": {"the model": "MODEL", "--every": 1, "--format": "csv"},
    "folders": ["FOLDER"], "tables": [["o.csv", "CSV", 47, 3348717068, "half a row\n"]], "first_bytes": [47],
    "results": 1, "root": "FOLDER/photos", "relative_root": "photos", "ended": 0, "replaced": []}');
INSERT INTO inputs VALUES (CAST('FOLDER/photos/a.jpg' AS BLOB), 1, CAST('photos/a.jpg' AS BLOB),
    CAST('STAMP' AS BLOB), 1, 1, X'', 11, 0);
