IF NOT EXISTS (SELECT 1 FROM sys.schemas WHERE name = N'fabdest') EXEC(N'CREATE SCHEMA [fabdest]')
CREATE TABLE [fabdest].[owners_v1] ([table_name] varchar(2000) NULL, [stack] varchar(2000) NULL)
INSERT INTO [fabdest].[owners_v1] VALUES (CAST('[crm].[people]' AS varchar(2000)), CAST('sample/test' AS varchar(2000)))
