/**
 * The operators and functions of Kubernetes' CEL environment, as `receiver.names(arguments): result`.
 * `a|b` is either; T and U stand for any type.
 */
export const SIGNATURES = [
  // Operators
  ...['int', 'uint', 'double'].map((type) => `+|-|*|/(${type}, ${type}): ${type}`),
  ...['int', 'uint'].map((type) => `%(${type}, ${type}): ${type}`),
  ...['int', 'double'].map((type) => `-(${type}): ${type}`),
  ...['string', 'bytes', 'list<T>'].map((type) => `+(${type}, ${type}): ${type}`),
  '+|-(timestamp, duration): timestamp',
  '+(duration, timestamp): timestamp',
  '+|-(duration, duration): duration',
  '-(timestamp, timestamp): duration',
  ...['int|uint|double', 'string', 'bytes', 'bool', 'timestamp', 'duration'].map(
    (type) => `<|<=|>|>=(${type}, ${type}): bool`,
  ),

  // Conversions
  'int(int|uint|double|string|timestamp|duration): int',
  'uint(int|uint|double|string): uint',
  'double(int|uint|double|string): double',
  'string(int|uint|double|string|bool|bytes|timestamp|duration|IP|CIDR): string',
  'bytes(string|bytes): bytes',
  'bool(string|bool): bool',
  'timestamp(string|int|timestamp): timestamp',
  'duration(string|int|duration): duration',
  'dyn(T): dyn',
  'type(T): type',
  'size(string|bytes|list|map|object): int',
  'string|bytes|list|map|object.size(): int',

  // Strings
  'string.contains|startsWith|endsWith|matches(string): bool',
  'matches(string, string): bool',
  'string.charAt|substring(int): string',
  'string.substring(int, int): string',
  'string.indexOf|lastIndexOf(string): int',
  'string.indexOf|lastIndexOf(string, int): int',
  'string.lowerAscii|upperAscii|trim|reverse(): string',
  'string.replace(string, string): string',
  'string.replace(string, string, int): string',
  'string.split|findAll(string): list<string>',
  'string.split|findAll(string, int): list<string>',
  'string.find(string): string',
  'string.format(list): string',
  'strings.quote(string): string',

  // Lists and sets
  'list<string>.join(): string',
  'list<string>.join(string): string',
  'list<int|uint|double|string|bytes|bool|timestamp|duration>.isSorted(): bool',
  'list<T>.sum|min|max(): T',
  'list<T>.indexOf|lastIndexOf(T): int',
  // From Kubernetes 1.37. A value that is no list counts as a list of one.
  'T.includes(U): bool',
  'list<T>.first|last(): optional<T>',
  'list<T>.sort|distinct|reverse(): list<T>',
  'list<T>.slice(int, int): list<T>',
  'list<list<T>>.flatten(): list<T>',
  'list<bool|int|double|string|map|object>.flatten(): list<dyn>',
  'list.flatten(int): list<dyn>',
  'lists.range(int): list<int>',
  'sets.contains|sets.equivalent|sets.intersects(list<T>, list<T>): bool',

  // Optionals
  'optional.of|optional.ofNonZeroValue(T): optional<T>',
  'optional.none(): optional<nothing>',
  'optional.unwrap(list<optional<T>>): list<T>',
  'list<optional<T>>.unwrapOpt(): list<T>',
  'optional<T>.hasValue(): bool',
  'optional<T>.value(): T',
  'optional<T>.orValue(T): T',
  'optional<T>.or(optional<T>): optional<T>',

  // Times
  ...['', 'string'].map(
    (zone) =>
      `timestamp.getFullYear|getMonth|getDate|getDayOfMonth|getDayOfWeek|getDayOfYear|getHours|getMinutes|getSeconds|getMilliseconds(${zone}): int`,
  ),
  'duration.getHours|getMinutes|getSeconds|getMilliseconds(): int',

  // Quantities, versions and addresses
  'isQuantity|isSemver|isURL|isIP|isCIDR(string): bool',
  'ip.isCanonical(string): bool',
  'quantity(string): Quantity',
  'Quantity.isInteger(): bool',
  'Quantity.asInteger|sign(): int',
  'sign(Quantity): int',
  'Quantity.asApproximateFloat(): double',
  'Quantity.add|sub(Quantity|int): Quantity',
  ...['Quantity', 'Semver'].flatMap((type) => [
    `${type}.isGreaterThan|isLessThan(${type}): bool`,
    `${type}.compareTo(${type}): int`,
  ]),
  'semver(string): Semver',
  'semver(string, bool): Semver',
  'isSemver(string, bool): bool',
  'Semver.major|minor|patch(): int',
  'url(string): URL',
  'URL.getScheme|getHost|getHostname|getPort|getEscapedPath(): string',
  'URL.getQuery(): map<string,list<string>>',
  'ip(string): IP',
  'IP.family(): int',
  'IP.isUnspecified|isLoopback|isLinkLocalMulticast|isLinkLocalUnicast|isGlobalUnicast(): bool',
  'cidr(string): CIDR',
  'CIDR.containsIP(IP|string): bool',
  'CIDR.containsCIDR(CIDR|string): bool',
  'CIDR.ip(): IP',
  'CIDR.masked(): CIDR',
  'CIDR.prefixLength(): int',

  // Formats
  'format.named(string): optional<Format>',
  ...['dns1123Label', 'dns1123Subdomain', 'dns1035Label'].map(
    (name) => `format.${name}|format.${name}Prefix(): Format`,
  ),
  ...['qualifiedName', 'labelValue', 'uri', 'uuid', 'byte', 'date', 'datetime'].map(
    (name) => `format.${name}(): Format`,
  ),
  'Format.validate(string): optional<list<string>>',

  // Authorization
  'Authorizer.path(string): PathCheck',
  'Authorizer.group(string): GroupCheck',
  'Authorizer.serviceAccount(string, string): Authorizer',
  'GroupCheck.resource(string): ResourceCheck',
  'ResourceCheck.subresource|namespace|name|fieldSelector|labelSelector(string): ResourceCheck',
  'PathCheck|ResourceCheck.check(string): Decision',
  'Decision.allowed|errored(): bool',
  'Decision.reason|error(): string',
];

/** What stands before the dot in a function's name. The last four are CEL extensions that Kubernetes may take up. */
export const NAMESPACES = [
  'strings',
  'lists',
  'sets',
  'optional',
  'format',
  'ip',
  'math',
  'base64',
  'regex',
  'cel',
];

export const TYPE_NAMES = [
  'bool',
  'int',
  'uint',
  'double',
  'string',
  'bytes',
  'list',
  'map',
  'type',
  'null_type',
  'optional_type',
];

/** The first part of a type's full name, such as `google.protobuf.Timestamp`. */
export const TYPE_PACKAGES = ['google', 'kubernetes', 'net'];

/** What other dialects of CEL call the object. */
export const FOREIGN_VARIABLES = ['self', 'oldSelf', 'this', 'resource', 'input'];

/** Names from other languages, and what CEL has instead. */
export const FALSE_FRIENDS = new Map(
  Object.entries({
    length: 'size',
    len: 'size',
    toLowerCase: 'lowerAscii',
    lower: 'lowerAscii',
    toUpperCase: 'upperAscii',
    upper: 'upperAscii',
    some: 'exists',
    any: 'exists',
    every: 'all',
  }),
);
