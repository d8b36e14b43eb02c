CREATE TABLE state (content TEXT);
CREATE TABLE inputs (source BLOB, frames INTEGER, is_finished INTEGER, error BLOB);
CREATE TABLE names (name BLOB PRIMARY KEY) WITHOUT ROWID;
INSERT INTO state VALUES ('{"version": 1, "sizes": [47], "pictures": 1, "root": "FOLDER/photos",
    "settings": {"the model": "MODEL", "--every": 1, "--format": "csv"}}');
INSERT INTO inputs VALUES (CAST('FOLDER/photos/a.jpg' AS BLOB), 1, 1, NULL);
