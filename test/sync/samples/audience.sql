SELECT TABLE_NAME, COLUMN_NAME, DATA_TYPE, IS_NULLABLE, CHARACTER_MAXIMUM_LENGTH, NUMERIC_PRECISION, NUMERIC_SCALE, DATETIME_PRECISION FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_SCHEMA = @schema AND TABLE_NAME = @table AND TABLE_NAME IN (SELECT t.TABLE_NAME FROM INFORMATION_SCHEMA.TABLES AS t WHERE t.TABLE_SCHEMA = @schema AND t.TABLE_TYPE = 'BASE TABLE') ORDER BY ORDINAL_POSITION

SELECT OBJECT_ID(@table, 'U') AS id

SELECT TABLE_NAME AS [name] FROM INFORMATION_SCHEMA.TABLES WHERE TABLE_SCHEMA = @schema

IF NOT EXISTS (SELECT 1 FROM sys.schemas WHERE name = N'fabdest') EXEC(N'CREATE SCHEMA [fabdest]')

IF OBJECT_ID(N'[fabdest].[stage]', 'U') IS NULL CREATE TABLE [fabdest].[stage] ([id] bigint NULL, [email] varchar(max) NULL, [audience] varchar(8000) NULL, [fabdest_ordinal] bigint NULL)

COPY INTO [fabdest].[stage] ([id], [email], [audience], [fabdest_ordinal]) FROM 'https://<onelake>/<id>/<id>/Files/fabdest/staging/stage/part-1.parquet' WITH (FILE_TYPE = 'PARQUET')

IF NOT EXISTS (SELECT 1 FROM sys.schemas WHERE name = N'crm') EXEC(N'CREATE SCHEMA [crm]')

CREATE TABLE [crm].[members] ([id] bigint NOT NULL, [email] varchar(max) NULL, [audience] varchar(8000) NOT NULL)

IF OBJECT_ID(N'[fabdest].[sync_notes_v1]', 'U') IS NULL CREATE TABLE [fabdest].[sync_notes_v1] ([table_name] varchar(2000) NULL, [table_id] int NULL, [notes] varchar(max) NULL, [noted_at] datetime2(6) NULL)

SELECT OBJECT_ID(@table) AS id

INSERT INTO [fabdest].[sync_notes_v1] VALUES (@table, @id, @notes, SYSUTCDATETIME())

SELECT TABLE_NAME, COLUMN_NAME, DATA_TYPE, IS_NULLABLE, CHARACTER_MAXIMUM_LENGTH, NUMERIC_PRECISION, NUMERIC_SCALE, DATETIME_PRECISION FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_SCHEMA = @schema AND TABLE_NAME = @table AND TABLE_NAME IN (SELECT t.TABLE_NAME FROM INFORMATION_SCHEMA.TABLES AS t WHERE t.TABLE_SCHEMA = @schema AND t.TABLE_TYPE = 'BASE TABLE') ORDER BY ORDINAL_POSITION

ALTER TABLE [crm].[members] ADD CONSTRAINT [PK_members] PRIMARY KEY NONCLUSTERED ([id], [audience]) NOT ENFORCED

IF OBJECT_ID(N'[fabdest].[ledger_v1]', 'U') IS NULL CREATE TABLE [fabdest].[ledger_v1] ([target_schema] varchar(512) NOT NULL, [target_table] varchar(512) NOT NULL, [writer] varchar(1024) NOT NULL, [position] bigint NOT NULL, [batch_id] varchar(36) NOT NULL, [result] varchar(8000) NOT NULL, [committed_at] datetime2(6) NOT NULL)

CREATE TABLE [fabdest].[fence_v1_e] AS SELECT CAST([target] AS varchar(32)) AS [target], CAST(0 AS bigint) AS [commits], CAST(0 AS bit) AS [moved] FROM (VALUES ('gate'), ('e30e2810ce916755eebf695dff1719da')) AS k ([target])

BEGIN TRANSACTION

UPDATE [fabdest].[fence_v1_e] SET [commits] = [commits] + 1 WHERE [target] IN ('e30e2810ce916755eebf695dff1719da') AND [moved] = 0

SELECT c.[change], writer, MAX([position]) AS [position], MAX(CASE WHEN batch_id = @batchId THEN result END) AS result FROM [fabdest].[ledger_v1] JOIN (VALUES (0, N'crm', N'members')) AS c ([change], [schema], [table]) ON target_schema = c.[schema] AND target_table = c.[table] WHERE writer IN (N'once:<id>') GROUP BY c.[change], writer

SELECT TABLE_NAME, COLUMN_NAME, DATA_TYPE, IS_NULLABLE, CHARACTER_MAXIMUM_LENGTH, NUMERIC_PRECISION, NUMERIC_SCALE, DATETIME_PRECISION FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_SCHEMA = @schema AND TABLE_NAME = @table AND TABLE_NAME IN (SELECT t.TABLE_NAME FROM INFORMATION_SCHEMA.TABLES AS t WHERE t.TABLE_SCHEMA = @schema AND t.TABLE_TYPE = 'BASE TABLE') ORDER BY ORDINAL_POSITION

SELECT COUNT_BIG(*) AS [keys], COUNT_BIG(NULLIF(matches, 0)) AS matchedKeys,
  COUNT_BIG(NULLIF(changes, 0)) AS changedKeys, SUM(matches) AS matchedRows, 0 AS heldRows
FROM (SELECT COUNT_BIG(t.fabdest_found) AS matches,
  COUNT_BIG(CASE WHEN 1 = 0 THEN t.fabdest_found END) AS changes
  FROM (SELECT * FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY [id], [audience] ORDER BY fabdest_ordinal DESC) AS fabdest_rank FROM (SELECT [id], [email], [audience], fabdest_ordinal FROM [fabdest].[stage]) AS typed) AS ranked WHERE fabdest_rank = 1) AS s
  LEFT JOIN (SELECT 1 AS fabdest_found, [id], [audience] FROM [crm].[members]) AS t ON t.[id] = s.[id] AND t.[audience] = s.[audience]
  GROUP BY s.fabdest_ordinal) AS perKey

MERGE INTO [crm].[members] AS t
USING (SELECT * FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY [id], [audience] ORDER BY fabdest_ordinal DESC) AS fabdest_rank FROM (SELECT [id], [email], [audience], fabdest_ordinal FROM [fabdest].[stage]) AS typed) AS ranked WHERE fabdest_rank = 1) AS s
ON t.[id] = s.[id] AND t.[audience] = s.[audience]
WHEN NOT MATCHED THEN INSERT ([id], [email], [audience]) VALUES (s.[id], s.[email], s.[audience]);

INSERT INTO [fabdest].[ledger_v1] VALUES (N'crm', N'members', N'once:<id>', 1, @batchId, N'{"read":1,"inserted":1,"updated":0,"unchanged":0,"skipped":0,"repeated":0,"deleted":0,"duplicatesInTable":0}', CAST(@now AS datetime2(6)))

COMMIT

DROP TABLE IF EXISTS [fabdest].[stage]

SELECT TABLE_NAME, COLUMN_NAME, DATA_TYPE, IS_NULLABLE, CHARACTER_MAXIMUM_LENGTH, NUMERIC_PRECISION, NUMERIC_SCALE, DATETIME_PRECISION FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_SCHEMA = @schema AND TABLE_NAME = @table AND TABLE_NAME IN (SELECT t.TABLE_NAME FROM INFORMATION_SCHEMA.TABLES AS t WHERE t.TABLE_SCHEMA = @schema AND t.TABLE_TYPE = 'BASE TABLE') ORDER BY ORDINAL_POSITION

SELECT [name], is_identity AS isIdentity, collation_name AS [collation] FROM sys.columns WHERE object_id = OBJECT_ID(@table) AND (is_identity = 1 OR collation_name <> CAST(DATABASEPROPERTYEX(DB_NAME(), 'Collation') AS varchar(128)))

SELECT OBJECT_ID(@table) AS id

SELECT table_id, notes FROM [fabdest].[sync_notes_v1] WHERE table_name = @table OR table_id = @id ORDER BY noted_at

SELECT OBJECT_SCHEMA_NAME(f.target_object_id) AS [schema], OBJECT_NAME(f.target_object_id) AS [table],
p.[name] AS [policy], f.predicate_definition AS [predicate]
FROM sys.security_predicates AS f JOIN sys.security_policies AS p ON p.object_id = f.object_id WHERE p.is_enabled = 1

SELECT OBJECT_ID(@table, 'U') AS id

IF OBJECT_ID(N'[fabdest].[stage]', 'U') IS NULL CREATE TABLE [fabdest].[stage] ([id] bigint NULL, [email] varchar(max) NULL, [score] float NULL, [audience] varchar(8000) NULL, [fabdest_ordinal] bigint NULL)

COPY INTO [fabdest].[stage] ([id], [email], [score], [audience], [fabdest_ordinal]) FROM 'https://<onelake>/<id>/<id>/Files/fabdest/staging/stage/part-1.parquet' WITH (FILE_TYPE = 'PARQUET')

SELECT COUNT_BIG(*) AS [keys], COUNT_BIG(NULLIF(matches, 0)) AS matchedKeys,
  COUNT_BIG(NULLIF(changes, 0)) AS changedKeys, SUM(matches) AS matchedRows, (SELECT COUNT_BIG(*) FROM [crm].[members] AS t WHERE t.[audience] = @audience) AS heldRows
FROM (SELECT COUNT_BIG(t.fabdest_found) AS matches,
  COUNT_BIG(CASE WHEN t.[email] <> s.[email] COLLATE Latin1_General_100_BIN2_UTF8 OR COALESCE(DATALENGTH(t.[email]), -1) <> COALESCE(DATALENGTH(s.[email]), -1)
    OR s.[score] IS NOT NULL
    OR t.[audience] <> s.[audience] COLLATE Latin1_General_100_BIN2_UTF8 OR COALESCE(DATALENGTH(t.[audience]), -1) <> COALESCE(DATALENGTH(s.[audience]), -1) THEN t.fabdest_found END) AS changes
  FROM (SELECT * FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY [id], [audience] ORDER BY fabdest_ordinal DESC) AS fabdest_rank FROM (SELECT [id], [email], [score], [audience], fabdest_ordinal FROM [fabdest].[stage]) AS typed) AS ranked WHERE fabdest_rank = 1) AS s
  LEFT JOIN (SELECT 1 AS fabdest_found, [id], [email], [audience] FROM [crm].[members]) AS t ON t.[id] = s.[id] AND t.[audience] = s.[audience]
  GROUP BY s.fabdest_ordinal) AS perKey

ALTER TABLE [crm].[members] ADD [score] float NULL

IF OBJECT_ID(N'[fabdest].[sync_notes_v1]', 'U') IS NULL CREATE TABLE [fabdest].[sync_notes_v1] ([table_name] varchar(2000) NULL, [table_id] int NULL, [notes] varchar(max) NULL, [noted_at] datetime2(6) NULL)

SELECT OBJECT_ID(@table) AS id

INSERT INTO [fabdest].[sync_notes_v1] VALUES (@table, @id, @notes, SYSUTCDATETIME())

BEGIN TRANSACTION

UPDATE [fabdest].[fence_v1_e] SET [commits] = [commits] + 1 WHERE [target] IN ('e30e2810ce916755eebf695dff1719da') AND [moved] = 0

SELECT c.[change], writer, MAX([position]) AS [position], MAX(CASE WHEN batch_id = @batchId THEN result END) AS result FROM [fabdest].[ledger_v1] JOIN (VALUES (0, N'crm', N'members')) AS c ([change], [schema], [table]) ON target_schema = c.[schema] AND target_table = c.[table] WHERE writer IN (N'once:<id>') GROUP BY c.[change], writer

SELECT TABLE_NAME, COLUMN_NAME, DATA_TYPE, IS_NULLABLE, CHARACTER_MAXIMUM_LENGTH, NUMERIC_PRECISION, NUMERIC_SCALE, DATETIME_PRECISION FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_SCHEMA = @schema AND TABLE_NAME = @table AND TABLE_NAME IN (SELECT t.TABLE_NAME FROM INFORMATION_SCHEMA.TABLES AS t WHERE t.TABLE_SCHEMA = @schema AND t.TABLE_TYPE = 'BASE TABLE') ORDER BY ORDINAL_POSITION

SELECT COUNT_BIG(*) AS [keys], COUNT_BIG(NULLIF(matches, 0)) AS matchedKeys,
  COUNT_BIG(NULLIF(changes, 0)) AS changedKeys, SUM(matches) AS matchedRows, (SELECT COUNT_BIG(*) FROM [crm].[members] AS t WHERE t.[audience] = @audience) AS heldRows
FROM (SELECT COUNT_BIG(t.fabdest_found) AS matches,
  COUNT_BIG(CASE WHEN t.[email] <> s.[email] COLLATE Latin1_General_100_BIN2_UTF8 OR COALESCE(DATALENGTH(t.[email]), -1) <> COALESCE(DATALENGTH(s.[email]), -1)
    OR t.[score] <> s.[score] OR (t.[score] IS NULL AND s.[score] IS NOT NULL) OR (t.[score] IS NOT NULL AND s.[score] IS NULL)
    OR t.[audience] <> s.[audience] COLLATE Latin1_General_100_BIN2_UTF8 OR COALESCE(DATALENGTH(t.[audience]), -1) <> COALESCE(DATALENGTH(s.[audience]), -1) THEN t.fabdest_found END) AS changes
  FROM (SELECT * FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY [id], [audience] ORDER BY fabdest_ordinal DESC) AS fabdest_rank FROM (SELECT [id], [email], [score], [audience], fabdest_ordinal FROM [fabdest].[stage]) AS typed) AS ranked WHERE fabdest_rank = 1) AS s
  LEFT JOIN (SELECT 1 AS fabdest_found, [id], [email], [score], [audience] FROM [crm].[members]) AS t ON t.[id] = s.[id] AND t.[audience] = s.[audience]
  GROUP BY s.fabdest_ordinal) AS perKey

MERGE INTO [crm].[members] AS t
USING (SELECT * FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY [id], [audience] ORDER BY fabdest_ordinal DESC) AS fabdest_rank FROM (SELECT [id], [email], [score], [audience], fabdest_ordinal FROM [fabdest].[stage]) AS typed) AS ranked WHERE fabdest_rank = 1) AS s
ON t.[id] = s.[id] AND t.[audience] = s.[audience]
WHEN MATCHED AND (t.[email] <> s.[email] COLLATE Latin1_General_100_BIN2_UTF8 OR COALESCE(DATALENGTH(t.[email]), -1) <> COALESCE(DATALENGTH(s.[email]), -1)
    OR t.[score] <> s.[score] OR (t.[score] IS NULL AND s.[score] IS NOT NULL) OR (t.[score] IS NOT NULL AND s.[score] IS NULL)
    OR t.[audience] <> s.[audience] COLLATE Latin1_General_100_BIN2_UTF8 OR COALESCE(DATALENGTH(t.[audience]), -1) <> COALESCE(DATALENGTH(s.[audience]), -1))
  THEN UPDATE SET [email] = s.[email], [score] = s.[score], [audience] = s.[audience]
WHEN NOT MATCHED THEN INSERT ([id], [email], [score], [audience]) VALUES (s.[id], s.[email], s.[score], s.[audience])
WHEN NOT MATCHED BY SOURCE AND t.[audience] = @audience THEN DELETE;

INSERT INTO [fabdest].[ledger_v1] VALUES (N'crm', N'members', N'once:<id>', 1, @batchId, N'{"read":1,"inserted":1,"updated":0,"unchanged":0,"skipped":0,"repeated":0,"deleted":1,"duplicatesInTable":0}', CAST(@now AS datetime2(6)))

COMMIT

DROP TABLE IF EXISTS [fabdest].[stage]

SELECT TABLE_NAME, COLUMN_NAME, DATA_TYPE, IS_NULLABLE, CHARACTER_MAXIMUM_LENGTH, NUMERIC_PRECISION, NUMERIC_SCALE, DATETIME_PRECISION FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_SCHEMA = @schema AND TABLE_NAME = @table AND TABLE_NAME IN (SELECT t.TABLE_NAME FROM INFORMATION_SCHEMA.TABLES AS t WHERE t.TABLE_SCHEMA = @schema AND t.TABLE_TYPE = 'BASE TABLE') ORDER BY ORDINAL_POSITION

SELECT [name], is_identity AS isIdentity, collation_name AS [collation] FROM sys.columns WHERE object_id = OBJECT_ID(@table) AND (is_identity = 1 OR collation_name <> CAST(DATABASEPROPERTYEX(DB_NAME(), 'Collation') AS varchar(128)))

SELECT OBJECT_ID(@table) AS id

SELECT table_id, notes FROM [fabdest].[sync_notes_v1] WHERE table_name = @table OR table_id = @id ORDER BY noted_at

SELECT OBJECT_SCHEMA_NAME(f.target_object_id) AS [schema], OBJECT_NAME(f.target_object_id) AS [table],
p.[name] AS [policy], f.predicate_definition AS [predicate]
FROM sys.security_predicates AS f JOIN sys.security_policies AS p ON p.object_id = f.object_id WHERE p.is_enabled = 1

IF OBJECT_ID(N'[fabdest].[stage]', 'U') IS NULL CREATE TABLE [fabdest].[stage] ([id] bigint NULL, [audience] varchar(8000) NULL, [fabdest_ordinal] bigint NULL)

COPY INTO [fabdest].[stage] ([id], [audience], [fabdest_ordinal]) FROM 'https://<onelake>/<id>/<id>/Files/fabdest/staging/stage/part-1.parquet' WITH (FILE_TYPE = 'PARQUET')

BEGIN TRANSACTION

UPDATE [fabdest].[fence_v1_e] SET [commits] = [commits] + 1 WHERE [target] IN ('e30e2810ce916755eebf695dff1719da') AND [moved] = 0

SELECT c.[change], writer, MAX([position]) AS [position], MAX(CASE WHEN batch_id = @batchId THEN result END) AS result FROM [fabdest].[ledger_v1] JOIN (VALUES (0, N'crm', N'members')) AS c ([change], [schema], [table]) ON target_schema = c.[schema] AND target_table = c.[table] WHERE writer IN (N'once:<id>') GROUP BY c.[change], writer

SELECT TABLE_NAME, COLUMN_NAME, DATA_TYPE, IS_NULLABLE, CHARACTER_MAXIMUM_LENGTH, NUMERIC_PRECISION, NUMERIC_SCALE, DATETIME_PRECISION FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_SCHEMA = @schema AND TABLE_NAME = @table AND TABLE_NAME IN (SELECT t.TABLE_NAME FROM INFORMATION_SCHEMA.TABLES AS t WHERE t.TABLE_SCHEMA = @schema AND t.TABLE_TYPE = 'BASE TABLE') ORDER BY ORDINAL_POSITION

SELECT COUNT_BIG(*) AS [keys], COUNT_BIG(NULLIF(matches, 0)) AS matchedKeys,
  COUNT_BIG(NULLIF(changes, 0)) AS changedKeys, SUM(matches) AS matchedRows, 0 AS heldRows
FROM (SELECT COUNT_BIG(t.fabdest_found) AS matches,
  COUNT_BIG(CASE WHEN 1 = 0 THEN t.fabdest_found END) AS changes
  FROM (SELECT * FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY [id], [audience] ORDER BY fabdest_ordinal DESC) AS fabdest_rank FROM (SELECT [id], [audience], fabdest_ordinal FROM [fabdest].[stage]) AS typed) AS ranked WHERE fabdest_rank = 1) AS s
  LEFT JOIN (SELECT 1 AS fabdest_found, [id], [audience] FROM [crm].[members]) AS t ON t.[id] = s.[id] AND t.[audience] = s.[audience]
  GROUP BY s.fabdest_ordinal) AS perKey

MERGE INTO [crm].[members] AS t
USING (SELECT * FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY [id], [audience] ORDER BY fabdest_ordinal DESC) AS fabdest_rank FROM (SELECT [id], [audience], fabdest_ordinal FROM [fabdest].[stage]) AS typed) AS ranked WHERE fabdest_rank = 1) AS s
ON t.[id] = s.[id] AND t.[audience] = s.[audience]
WHEN MATCHED THEN DELETE;

INSERT INTO [fabdest].[ledger_v1] VALUES (N'crm', N'members', N'once:<id>', 1, @batchId, N'{"read":1,"inserted":0,"updated":0,"unchanged":0,"skipped":0,"repeated":0,"deleted":1,"duplicatesInTable":0}', CAST(@now AS datetime2(6)))

COMMIT

DROP TABLE IF EXISTS [fabdest].[stage]
