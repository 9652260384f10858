// A PostgreSQL that was built with a glibc before 2.26, as conda-forge's is, includes this header. Later ones
// have its contents in locale.h.
#pragma once
