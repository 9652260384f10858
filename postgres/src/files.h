// The Arrow or Parquet files behind a foreign table.
#pragma once

#include "channel.h"

namespace flyball::postgres {

struct FileColumn {
  const char* name;
  const char* type;  ///< The PostgreSQL type that suits it.
  bool is_exact;
};

struct Files {
  double rows;
  List* columns;  ///< Of FileColumn.
};

/// Raises an error unless the role may read the server's files, and the path is absolute.
void check_may_name(const char* path);

/// Null if the list has no such option.
const char* option_in(List* options, const char* name);
const char* path_of(Oid foreign_table);

/// If they cannot be read it returns null, and leaves the cause in the channel.
Files* describe_files(const char* path, Channel* channel);
/// This raises the error instead.
Files* describe_files(const char* path);

/// The one that a column of the table reads. It raises an error if there is none.
const FileColumn* file_column_for(const Files& files, Relation table, AttrNumber attribute);

List* import_folder(ImportForeignSchemaStmt* statement, Oid server);

}  // namespace flyball::postgres
