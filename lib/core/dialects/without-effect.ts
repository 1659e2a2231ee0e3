// Names are listed one by one: an app's own `json_import` writes, and so does PostGIS's
// `st_addisonode`. `log`, `quote` and `sign` are left out, as likely names for an app's own.

const SYNTAX = `select from join on using where and or xor not in exists any all some as by having
  over filter group union except intersect lateral values row array when then else case between like
  ilike regexp rlike distinct index key limit offset materialized rollup cube sets grouping interval
  zone div match against columns`;

const TYPES = `cast convert decimal numeric char character varchar varying binary float timestamptz
  typeof pg_typeof`;

const CONDITIONS = `coalesce nullif ifnull isnull if iif greatest least num_nulls num_nonnulls`;

const AGGREGATES = `count sum min max avg total every bool_and bool_or bit_and bit_or bit_xor
  any_value std stddev stddev_pop stddev_samp variance var_pop var_samp corr covar_pop covar_samp
  percentile_cont percentile_disc string_agg group_concat row_number rank dense_rank percent_rank
  cume_dist ntile lag lead first_value last_value nth_value`;

const NUMBERS = `abs round floor ceil ceiling trunc truncate mod pow power sqrt cbrt exp ln log2
  log10 pi sin cos tan cot asin acos atan atan2 degrees radians width_bucket bit_count conv to_number
  rand random randomblob`;

const TEXT = `lower upper lcase ucase initcap trim ltrim rtrim btrim lpad rpad length char_length
  character_length octet_length bit_length substr substring substring_index left right mid concat
  concat_ws replace translate overlay position strpos instr locate split_part starts_with repeat
  format printf field elt find_in_set strcmp ascii chr unicode quote_ident quote_literal
  quote_nullable regexp_replace regexp_match regexp_matches regexp_like regexp_substr regexp_instr
  regexp_count regexp_split_to_array regexp_split_to_table soundex`;

const BYTES = `hex unhex to_hex encode decode to_base64 from_base64 convert_from convert_to md5 sha1
  sha2 sha256 sha512 crc32 hashtext hashtextextended uuid uuidv4 uuidv7 gen_random_uuid
  uuid_generate_v4 uuid_to_bin bin_to_uuid inet_aton inet_ntoa inet6_aton inet6_ntoa`;

const SEARCH = `unaccent to_tsvector to_tsquery plainto_tsquery phraseto_tsquery websearch_to_tsquery
  ts_rank ts_rank_cd ts_headline setweight similarity word_similarity levenshtein`;

const TIME = `now curdate curtime sysdate current_date current_time current_timestamp localtime
  localtimestamp utc_date utc_time utc_timestamp statement_timestamp transaction_timestamp
  clock_timestamp date time datetime timestamp age extract date_part date_trunc date_bin date_add
  date_sub adddate subdate addtime subtime timestampadd timestampdiff datediff timediff date_format
  time_format strftime to_char to_date to_timestamp str_to_date make_date make_time make_timestamp
  make_timestamptz make_interval makedate maketime justify_days justify_hours justify_interval
  timezone convert_tz unix_timestamp from_unixtime unixepoch julianday to_days from_days time_to_sec
  sec_to_time year quarter month monthname week weekday weekofyear yearweek day dayname dayofmonth
  dayofweek dayofyear last_day hour minute second microsecond`;

const ARRAYS_AND_RANGES = `array_agg array_append array_prepend array_cat array_remove array_replace
  array_length array_lower array_upper array_dims array_fill array_position array_positions
  array_to_string string_to_array cardinality unnest generate_series generate_subscripts int4range
  int8range numrange daterange tsrange tstzrange isempty lower_inf upper_inf`;

const JSON_VALUES = 'json jsonb to_json to_jsonb row_to_json array_to_json';

/** Each after `json_` or `jsonb_`. They give a changed copy, and store nothing. */
const JSON_PARTS = `agg arrayagg objectagg object_agg group_array group_object array object
  build_array build_object array_length array_elements array_elements_text array_append array_insert
  each each_text tree table keys object_keys extract extract_path extract_path_text value query exists
  search contains contains_path overlaps path_exists path_match path_query path_query_array
  path_query_first set insert replace remove patch merge_patch merge_preserve strip_nulls to_record
  to_recordset populate_record populate_recordset type typeof valid length depth quote unquote pretty`;

/** Each after `st_`. */
const GEOMETRY = `asgeojson astext asewkt asbinary geomfromtext geomfromgeojson geomfromwkb
  geogfromtext point makepoint makeenvelope setsrid srid transform x y latitude longitude distance
  distance_sphere distancesphere dwithin within contains covers intersects intersection area length
  buffer centroid`;

const SESSION = `current_setting current_database current_schema current_user is_used_lock
  pg_backend_pid connection_id pg_sleep sleep`;

const names = (...lists: string[]): string[] => lists.join(' ').split(/\s+/);

/** What may stand before a parenthesis in a statement that changes nothing. */
export const WITHOUT_EFFECT: ReadonlySet<string> = new Set([
  ...names(SYNTAX, TYPES, CONDITIONS, AGGREGATES, NUMBERS, TEXT, BYTES, SEARCH, TIME),
  ...names(ARRAYS_AND_RANGES, JSON_VALUES, SESSION, 'point astext'),
  ...names(JSON_PARTS).flatMap((part) => [`json_${part}`, `jsonb_${part}`]),
  ...names(GEOMETRY).map((part) => `st_${part}`),
]);
