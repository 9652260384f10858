#include "files.h"

#include "expressions.h"

namespace flyball::postgres {
namespace {

const char* table_statement(const char* name, const char* server, const char* path, const Files& files) {
  StringInfoData text;
  initStringInfo(&text);
  appendStringInfo(&text, "CREATE FOREIGN TABLE %s (", quote_identifier(name));
  foreach_ptr(FileColumn, column, files.columns) {
    const bool is_nameless = column->name[0] == '\0';
    appendStringInfo(&text, "%s%s %s", foreach_current_index(column) > 0 ? ", " : "",
                     quote_identifier(is_nameless ? "unnamed" : column->name), column->type);
    if (is_nameless || strlen(column->name) >= NAMEDATALEN)
      appendStringInfo(&text, " OPTIONS (column_name %s)", quote_literal_cstr(column->name));
  }
  appendStringInfo(&text, ") SERVER %s OPTIONS (path %s)", quote_identifier(server),
                   quote_literal_cstr(path));
  return text.data;
}

}  // namespace

void check_may_name(const char* path) {
  if (!has_privs_of_role(GetUserId(), ROLE_PG_READ_SERVER_FILES)) {
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("permission denied to name a path on the server"),
            errhint("Only roles with the privileges of pg_read_server_files may do that."));
  }
  if (!is_absolute_path(path))
    ereport(ERROR, errcode(ERRCODE_INVALID_NAME), errmsg("the path \"%s\" is not absolute", path),
            errhint("Begin it with a slash."));
}

const char* option_in(List* options, const char* name) {
  foreach_ptr(DefElem, option, options) {
    if (is(option->defname, name)) return defGetString(option);
  }
  return nullptr;
}

const char* path_of(Oid foreign_table) { return option_in(GetForeignTable(foreign_table)->options, "path"); }

Files* describe_files(const char* path, Channel* channel) {
  if (!channel->open(scan::worker::Request::kColumns, {{path, strlen(path)}})) return nullptr;
  channel->close();
  auto* const files = allocate<Files>();
  files->rows = *channel->take<double>();
  while (channel->reply.cursor < channel->reply.len) {
    auto* const column = allocate<FileColumn>();
    column->is_exact = *channel->take<scan::worker::ColumnKind>() == scan::worker::ColumnKind::kExact;
    column->name = pstrdup(channel->take_string());
    column->type = pstrdup(channel->take_string());
    files->columns = lappend(files->columns, column);
  }
  return files;
}

Files* describe_files(const char* path) {
  Channel* const channel = Channel::create();
  Files* const files = describe_files(path, channel);
  if (files == nullptr) channel->raise_error();
  return files;
}

const FileColumn* file_column_for(const Files& files, Relation table, AttrNumber attribute) {
  const char* name = option_in(GetForeignColumnOptions(RelationGetRelid(table), attribute), "column_name");
  if (name == nullptr) name = NameStr(TupleDescAttr(RelationGetDescr(table), attribute - 1)->attname);
  // PostgreSQL folds an unquoted name to lower case.
  for (const bool ignores_case : {false, true}) {
    foreach_ptr(FileColumn, column, files.columns) {
      if (ignores_case ? pg_strcasecmp(column->name, name) == 0 : is(column->name, name)) return column;
    }
  }
  ereport(
      ERROR, errcode(ERRCODE_FDW_COLUMN_NAME_NOT_FOUND),
      errmsg("the files of foreign table \"%s\" have no column \"%s\"", RelationGetRelationName(table), name),
      errhint("Give the files' name for it in the column's option column_name."));
  pg_unreachable();
}

/// Each file and each subfolder becomes a table.
List* import_folder(ImportForeignSchemaStmt* statement, Oid server) {
  const char* const given = option_in(statement->options, "path");
  if (list_length(statement->options) > (given != nullptr ? 1 : 0))
    ereport(ERROR, errcode(ERRCODE_FDW_INVALID_OPTION_NAME),
            errmsg("the only option of IMPORT FOREIGN SCHEMA here is path"));
  const char* const folder = given != nullptr ? given : statement->remote_schema;
  check_may_name(folder);
  List* statements = NIL;
  Channel* const channel = Channel::create();
  DIR* const listing = AllocateDir(folder);
  while (const dirent* const entry = ReadDir(listing, folder)) {
    char* const name = pstrdup(entry->d_name);
    if (char* const ending = strrchr(name, '.')) *ending = '\0';
    truncate_identifier(name, static_cast<int>(strlen(name)), false);
    if (entry->d_name[0] == '.' || entry->d_name[0] == '_' || !IsImportableForeignTable(name, statement))
      continue;
    const char* const path = psprintf("%s/%s", folder, entry->d_name);
    if (const Files* const files = describe_files(path, channel)) {
      statements = lappend(
          statements, as<char>(table_statement(name, GetForeignServer(server)->servername, path, *files)));
    } else {
      ereport(WARNING, errmsg("\"%s\" is left out: %s", entry->d_name, channel->error.data));
    }
  }
  FreeDir(listing);
  return statements;
}

}  // namespace flyball::postgres
