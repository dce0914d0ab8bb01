//! The ways in which servers spell their parameters. A name is only a guess: what counts is what
//! the answers show.

use crate::api::meaning::Means::{self, *};

/// What to accept, where the reply to `*/*` is not JSON.
pub(super) const MEDIA_TYPES: &[&str] = &["application/json", "application/vnd.api+json"];

/// The keys under which rows, an id or a row's own fields are usually found, the likeliest first.
pub(super) const ROWS: &[&str] = &[
    "data",
    "items",
    "results",
    "rows",
    "value",
    "features",
    "records",
    "_items",
    "objects",
    "content",
    "docs",
    "hits",
    "edges",
    "nodes",
    "entries",
    "list",
    "result",
    "member",
    "hydra:member",
    "resources",
];
pub(super) const NOT_ROWS: &[&str] = &[
    "links",
    "_links",
    "included",
    "columns",
    "facets",
    "facet_results",
    "suggested_facets",
    "errors",
    "warnings",
    "fields",
    "primary_keys",
];
pub(super) const IDS: &[&str] = &[
    "id", "_id", "uuid", "pk", "rowid", "uid", "guid", "@id", "key", "sha", "slug", "url",
];
pub(super) const WRAPPERS: &[&str] = &["attributes", "properties", "node", "fields", "_source"];
/// Fields that may say how a row was asked for.
pub(super) const OF_THE_REQUEST: &[&str] = &[
    "cursor",
    "links",
    "href",
    "self",
    "score",
    "rank",
    "rownumber",
    "rownum",
    "sort",
    "highlight",
];

/// Names for the page size. `a&b=1` means that `a` works only if `b=1` is sent too.
pub(super) const SIZES: &[&str] = &[
    "limit",
    "page_size",
    "per_page",
    "size",
    "_limit",
    "$top",
    "$limit",
    "page[size]",
    "page[limit]",
    "pageSize",
    "perPage",
    "max_results",
    "_size",
    "take",
    "count",
    "first",
    "top",
    "maxResults",
    "pagesize",
    "itemsPerPage",
    "items_per_page",
    "per-page",
    "page-size",
    "page_limit",
    "max",
    "rows",
    "length",
    "maxFeatures",
    "pagination[pageSize]",
    "filter[limit]",
    "page.size",
    "results_per_page",
    "_per_page&_page=1",
    "_limit&_start=0",
    "limit&offset=0",
    "limit&page=1",
    "per_page&page=1",
    "page_size&page=1",
    "size&page=0",
    "page[size]&page[number]=1",
];
pub(super) const OFFSETS: &[&str] = &[
    "offset",
    "skip",
    "$skip",
    "_start",
    "start",
    "page[offset]",
    "_offset",
    "from",
    "startIndex",
    "startindex",
    "start_index",
    "startAt",
    "pagination[start]",
    "filter[skip]",
];
pub(super) const PAGES: &[&str] = &[
    "page",
    "_page",
    "page[number]",
    "page_number",
    "pageNumber",
    "pageNo",
    "p",
    "pageIndex",
    "pagination[page]",
    "page.number",
];
pub(super) const CURSORS: &[&str] = &[
    "cursor",
    "after",
    "page_token",
    "pageToken",
    "next",
    "_next",
    "next_cursor",
    "next_token",
    "nextToken",
    "start_cursor",
    "page[after]",
    "page[cursor]",
    "continuation_token",
    "continue",
    "marker",
    "bookmark",
    "$skiptoken",
    "token",
    "offset",
    "page",
    "from",
];
/// These take the last row's id, or its own cursor.
pub(super) const AFTER_A_ROW: &[&str] = &[
    "after",
    "starting_after",
    "page[after]",
    "cursor",
    "after_id",
    "since_id",
    "marker",
    "start_after",
    "last_id",
];
pub(super) const BEFORE: &[&str] = &["before", "page[before]", "ending_before"];

/// Compared without case and punctuation.
pub(super) const TOTALS: &[&str] = &[
    "filtercount",
    "filteredtablerowscount",
    "recordsfiltered",
    "total",
    "count",
    "totalcount",
    "xtotalcount",
    "xtotal",
    "totalrecords",
    "totalitems",
    "hydratotalitems",
    "totalelements",
    "totalresults",
    "totalrows",
    "totaldocs",
    "totalhits",
    "totalsize",
    "totalentries",
    "totalobjects",
    "numbermatched",
    "odatacount",
    "matched",
    "numresults",
    "numfound",
    "itemcount",
    "contentrange",
    "xwptotal",
    "xpaginationtotalcount",
];
pub(super) const PAGE_COUNTS: &[&str] = &[
    "totalpages",
    "pagecount",
    "pages",
    "numpages",
    "xtotalpages",
    "xwptotalpages",
    "xpaginationpagecount",
];
pub(super) const ASKS_FOR_A_TOTAL: &[(&str, &str)] = &[
    ("$count", "true"),
    ("count", "true"),
    ("include_total", "true"),
    ("with_count", "true"),
    ("withCount", "true"),
    ("total", "true"),
    ("meta", "filter_count"),
    ("_extra", "count"),
    ("$inlinecount", "allpages"),
];

pub(super) const SORTS: &[&str] = &[
    "sort",
    "ordering",
    "order_by",
    "_sort",
    "$orderby",
    "order",
    "sort_by",
    "sortBy",
    "orderBy",
    "orderby",
    "sortby",
    "sorting",
    "o",
    "sort_field",
    "sortField",
    "filter[order]",
];
/// Upwards and downwards, as a query in which `{n}` is one of [`SORTS`] and `{f}` a field.
pub(super) const DIRECTIONS: &[[&str; 2]] = &[
    ["{n}={f}", "{n}=-{f}"],
    ["{n}={f},ASC", "{n}={f},DESC"],
    ["{n}={f}:ASC", "{n}={f}:DESC"],
    ["{n}={f} asc", "{n}={f} desc"],
    ["{n}={f},asc", "{n}={f},desc"],
    ["{n}={f}.asc", "{n}={f}.desc"],
    ["{n}={f}:asc", "{n}={f}:desc"],
    ["{n}={f}_asc", "{n}={f}_desc"],
    ["{n}={f} ASC", "{n}={f} DESC"],
    ["{n}={f}", "{n}_desc={f}"],
    ["{n}={f}&_order=asc", "{n}={f}&_order=desc"],
    ["{n}={f}&_order=ASC", "{n}={f}&_order=DESC"],
    ["{n}={f}&order=asc", "{n}={f}&order=desc"],
    ["{n}={f}&order=ASC", "{n}={f}&order=DESC"],
    ["{n}={f}&direction=asc", "{n}={f}&direction=desc"],
    ["{n}={f}&dir=asc", "{n}={f}&dir=desc"],
    ["{n}={f}&sort=asc", "{n}={f}&sort=desc"],
    ["{n}={f}&sort_order=asc", "{n}={f}&sort_order=desc"],
    ["{n}={f}&sortOrder=asc", "{n}={f}&sortOrder=desc"],
    ["{n}={f}&sort_dir=asc", "{n}={f}&sort_dir=desc"],
    ["{n}={f}&sort_direction=asc", "{n}={f}&sort_direction=desc"],
    ["{n}={f}&sortDirection=asc", "{n}={f}&sortDirection=desc"],
    [
        "{n}={f}&order_direction=asc",
        "{n}={f}&order_direction=desc",
    ],
    ["{n}={f}&orderDirection=asc", "{n}={f}&orderDirection=desc"],
    ["{n}={f}&desc=false", "{n}={f}&desc=true"],
    ["{n}={f}&descending=false", "{n}={f}&descending=true"],
    ["{n}={f}&reverse=false", "{n}={f}&reverse=true"],
];
/// How many of `DIRECTIONS` are tried to find the sort parameter. A server that requires a
/// direction accepts one of these first few.
pub(super) const DIRECTIONS_TO_FIND_A_NAME: usize = 3;
/// For a list that has one order, and its reverse.
pub(super) const REVERSALS: &[&str] = &[
    "order=desc",
    "order=asc",
    "direction=desc",
    "direction=asc",
    "sort=desc",
    "reverse=true",
];
/// Sorts in which the field is part of the parameter's name.
pub(super) const SORTS_BY_NAME: &[[&str; 2]] = &[
    ["$sort[{f}]=1", "$sort[{f}]=-1"],
    ["order[{f}]=asc", "order[{f}]=desc"],
    ["sort[{f}]=asc", "sort[{f}]=desc"],
];

/// Equality, as a query in which `{f}` is a field and `{}` the value.
pub(super) const EQUALITIES: &[&str] = &["{f}={}", "filter[{f}]={}", "filter.{f}={}"];
/// The same with an operator `{op}`. `{F}` and `{Op}` start with a capital.
pub(super) const FAMILIES: &[&str] = &[
    "{f}__{op}={}",
    "{f}_{op}={}",
    "{op}_{f}={}",
    "{f}{Op}={}",
    "{op}{F}={}",
    "{f}[${op}]={}",
    "{f}[{op}]={}",
    "{f}.{op}={}",
    "{f}:{op}={}",
    "filter[{f}][{op}]={}",
    "filter[{f}.{op}]={}",
    "filter[{f}__{op}]={}",
    "filter[{f}][_{op}]={}",
    "filter[{f}][${op}]={}",
    "filters[{f}][${op}]={}",
    "where[{f}][{op}]={}",
    "filter[where][{f}][{op}]={}",
    "filter={f}||${op}||{}",
    "filter.{f}=${op}:{}",
    "{f}={op}.{}",
    "{f}={op}:{}",
];
/// The first this many `FAMILIES` are usually written by hand for single fields. That one field has
/// such a filter then says nothing about the others.
pub(super) const HANDWRITTEN_FAMILIES: usize = 5;

pub(super) struct Operator {
    pub(super) words: &'static [&'static str],
    /// What the word says. With several, it may be any of them.
    pub(super) means: &'static [Means],
    pub(super) any_case: bool,
    pub(super) takes_a_list: bool,
}

const fn operator(words: &'static [&'static str], means: &'static [Means]) -> Operator {
    Operator {
        words,
        means,
        any_case: false,
        takes_a_list: false,
    }
}

pub(super) const EQUALITY: Operator = operator(&[""], &[Equal]);
pub(super) const OPERATORS: &[Operator] = &[
    operator(&["gt", "greaterThan", "greater_than"], &[Above]),
    operator(
        &[
            "gte",
            "ge",
            "greaterThanOrEqual",
            "greater_than_equal",
            "gteq",
        ],
        &[AtLeast],
    ),
    operator(&["eq", "exact", "equals"], &[Equal]),
    operator(&["lt", "lessThan", "less_than"], &[Below]),
    operator(
        &["lte", "le", "lessThanOrEqual", "less_than_equal", "lteq"],
        &[AtMost],
    ),
    operator(&["ne", "not", "neq", "not_equals", "notEquals"], &[Unequal]),
    operator(
        &["min", "from", "after", "since", "start"],
        &[AtLeast, Above],
    ),
    operator(&["max", "to", "before", "until", "end"], &[AtMost, Below]),
    Operator {
        takes_a_list: true,
        ..operator(&["in"], &[Equal])
    },
    Operator {
        takes_a_list: true,
        ..operator(&["nin", "notin", "not_in", "exclude"], &[Unequal])
    },
    operator(&["contains", "cont"], &[Contains]),
    Operator {
        any_case: true,
        ..operator(&["icontains"], &[Contains])
    },
    Operator {
        any_case: true,
        ..operator(&["iexact"], &[Equal])
    },
    operator(&["like", "ilike"], &[Matches, Equal, StartsWith]),
    operator(&["startswith", "startsWith", "starts"], &[StartsWith]),
    operator(&["endswith", "endsWith", "ends"], &[EndsWith]),
    operator(&["isnull", "null", "is_null"], &[IsNull]),
    operator(
        &["has", "exists", "notnull", "specified"],
        &[IsNotNull, Exists],
    ),
];
/// For a field that is a list, these ask for an element.
pub(super) const HAS_AN_ELEMENT: Operator =
    operator(&["arraycontains", "contains", "has", "in"], &[Equal]);

/// A parameter that takes an expression. In a condition, `{v}` is the value with its quotes.
pub(super) struct Language {
    pub(super) names: &'static [&'static str],
    pub(super) format: Option<&'static str>,
    pub(super) quoted: &'static str,
    /// A time is written without quotes.
    pub(super) has_bare_times: bool,
    /// Between the parts of a nested field's name.
    pub(super) separator: &'static str,
    /// And, or and not.
    pub(super) connectives: (&'static str, &'static str, Option<&'static str>),
    pub(super) conditions: &'static [(&'static str, Means)],
}

pub(super) const LANGUAGES: &[Language] = &[
    // OData
    Language {
        names: &["$filter", "filter"],
        format: None,
        quoted: "'{}'",
        has_bare_times: true,
        separator: "/",
        connectives: ("({} and {})", "({} or {})", Some("(not ({}))")),
        conditions: &[
            ("{f} eq {v}", Equal),
            ("{f} ne {v}", Unequal),
            ("{f} gt {v}", Above),
            ("{f} ge {v}", AtLeast),
            ("{f} lt {v}", Below),
            ("{f} le {v}", AtMost),
            ("contains({f},{v})", Contains),
            ("startswith({f},{v})", StartsWith),
            ("endswith({f},{v})", EndsWith),
            ("{f} eq null", IsNull),
        ],
    },
    // MongoDB's
    Language {
        names: &["where", "filter", "query", "q", "s"],
        format: None,
        quoted: "\"{}\"",
        has_bare_times: false,
        separator: ".",
        connectives: (
            r#"{"$and":[{},{}]}"#,
            r#"{"$or":[{},{}]}"#,
            Some(r#"{"$nor":[{}]}"#),
        ),
        conditions: &[
            (r#"{"{f}":{v}}"#, Equal),
            (r#"{"{f}":{"$ne":{v}}}"#, Unequal),
            (r#"{"{f}":{"$gt":{v}}}"#, Above),
            (r#"{"{f}":{"$gte":{v}}}"#, AtLeast),
            (r#"{"{f}":{"$lt":{v}}}"#, Below),
            (r#"{"{f}":{"$lte":{v}}}"#, AtMost),
        ],
    },
    // SQL's, which CQL and many others follow
    Language {
        names: &["filter", "where", "_where"],
        format: None,
        quoted: "'{}'",
        has_bare_times: false,
        separator: ".",
        connectives: ("({} AND {})", "({} OR {})", Some("(NOT ({}))")),
        conditions: &[
            ("{f} = {v}", Equal),
            ("{f} <> {v}", Unequal),
            ("{f} > {v}", Above),
            ("{f} >= {v}", AtLeast),
            ("{f} < {v}", Below),
            ("{f} <= {v}", AtMost),
            ("{f} IS NULL", IsNull),
        ],
    },
    // RSQL
    Language {
        names: &["filter", "search", "q"],
        format: None,
        quoted: "\"{}\"",
        has_bare_times: false,
        separator: ".",
        connectives: ("({};{})", "({},{})", None),
        conditions: &[
            ("{f}=={v}", Equal),
            ("{f}!={v}", Unequal),
            ("{f}=gt={v}", Above),
            ("{f}=ge={v}", AtLeast),
            ("{f}=lt={v}", Below),
            ("{f}=le={v}", AtMost),
        ],
    },
    // PocketBase's
    Language {
        names: &["filter"],
        format: None,
        quoted: "\"{}\"",
        has_bare_times: false,
        separator: ".",
        connectives: ("({} && {})", "({} || {})", None),
        conditions: &[
            ("{f} = {v}", Equal),
            ("{f} != {v}", Unequal),
            ("{f} > {v}", Above),
            ("{f} >= {v}", AtLeast),
            ("{f} < {v}", Below),
            ("{f} <= {v}", AtMost),
        ],
    },
    SQLALCHEMY,
    Language {
        names: &["q"],
        format: Some(r#"{"filters":[{}]}"#),
        ..SQLALCHEMY
    },
];

/// SQLAlchemy's operators, written as JSON.
const SQLALCHEMY: Language = Language {
    names: &["filter[objects]", "filter"],
    format: Some("[{}]"),
    quoted: "\"{}\"",
    has_bare_times: false,
    separator: "__",
    connectives: (
        r#"{"and":[{},{}]}"#,
        r#"{"or":[{},{}]}"#,
        Some(r#"{"not":{}}"#),
    ),
    conditions: &[
        (r#"{"name":"{f}","op":"eq","val":{v}}"#, Equal),
        (r#"{"name":"{f}","op":"ne","val":{v}}"#, Unequal),
        (r#"{"name":"{f}","op":"gt","val":{v}}"#, Above),
        (r#"{"name":"{f}","op":"ge","val":{v}}"#, AtLeast),
        (r#"{"name":"{f}","op":"lt","val":{v}}"#, Below),
        (r#"{"name":"{f}","op":"le","val":{v}}"#, AtMost),
    ],
};

pub(super) const SEARCHES: &[&str] = &[
    "search",
    "q",
    "query",
    "_search",
    "$search",
    "filter[search]",
    "keyword",
    "term",
    "text",
];
/// Parameters that bound a time without naming the field.
pub(super) const TIME_BOUNDS: &[&str] = &[
    "since",
    "until",
    "before",
    "after",
    "start_date",
    "end_date",
    "date_from",
    "date_to",
];

/// These take the fields to show, or those to leave out.
pub(super) const PROJECTIONS: &[&str] = &[
    "fields",
    "_fields",
    "$select",
    "select",
    "_col",
    "_nocol",
    "only",
    "omit",
    "properties",
    "$select[]",
    "fields[{type}]",
];
/// Parameters that name related rows to embed in the reply.
pub(super) const EXPANSIONS: &[&str] = &[
    "expand", "include", "embed", "_embed", "_expand", "$expand", "populate",
];
pub(super) const FACETS: &[&str] = &[
    "_facet",
    "_facet_array",
    "facet",
    "facets",
    "facet_by",
    "aggregations",
];

/// Where servers put their OpenAPI document.
pub(super) const DOCUMENTS: &[&str] = &[
    "/openapi.json",
    "/api/openapi.json",
    "/swagger.json",
    "/v3/api-docs",
    "/api/schema/",
    "/openapi",
    "/api-json",
];
