\echo Use "CREATE EXTENSION flyball" to load this file. \quit

CREATE FUNCTION flyball_fdw_handler() RETURNS fdw_handler AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
CREATE FUNCTION flyball_fdw_validator(text[], oid) RETURNS void AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
CREATE FOREIGN DATA WRAPPER flyball HANDLER flyball_fdw_handler VALIDATOR flyball_fdw_validator;
CREATE SERVER flyball FOREIGN DATA WRAPPER flyball;
