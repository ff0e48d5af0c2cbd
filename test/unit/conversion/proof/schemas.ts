import { anything, boolean, integer, list, map, object, oneOf, string } from '../widgets.js';

export const requiring = (schema, ...required) => ({ ...schema, required });
export const matching = (pattern) => ({ ...string, pattern });

export const QUANTITY = {
  'x-kubernetes-int-or-string': true,
  anyOf: [{ type: 'integer' }, { type: 'string' }],
  pattern:
    '^(\\+|-)?(([0-9]+(\\.[0-9]*)?)|(\\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\\+|-)?(([0-9]+(\\.[0-9]*)?)|(\\.[0-9]+))))?$',
};

const FORMATS = [
  ...['bsonobjectid', 'byte', 'cidr', 'creditcard', 'date', 'date-time', 'duration', 'email', 'hexcolor'],
  ...['hostname', 'ipv4', 'ipv6', 'isbn', 'isbn10', 'isbn13', 'k8s-long-name', 'k8s-short-name', 'mac'],
  ...['rgbcolor', 'ssn', 'uri', 'uuid', 'uuid3', 'uuid4', 'uuid5'],
];

/** Every kind of constraint that a CRD can have, but CEL. */
export const constrained = requiring(
  object({
    spec: requiring(
      object({
        name: { ...matching('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'), minLength: 20, maxLength: 30 },
        digest: matching('^sha256:[[:xdigit:]]{64}\\z'),
        word: matching('(?i)^(?P<word>yes|no)$'),
        memory: QUANTITY,
        formats: object(Object.fromEntries(FORMATS.map((format) => [format, { ...string, format }]))),
        port: { ...integer, format: 'int32', minimum: 1024, maximum: 65535 },
        even: { ...integer, multipleOf: 2, minimum: 5000, exclusiveMinimum: true },
        share: { type: 'number', minimum: 0.1, maximum: 0.2, exclusiveMaximum: true },
        mode: { ...oneOf('A', 'B'), default: 'A' },
        maybe: { ...boolean, nullable: true },
        tags: { ...list(oneOf('x', 'y', 'z')), 'x-kubernetes-list-type': 'set', minItems: 2 },
        ports: {
          ...list(
            requiring(
              object({ port: integer, protocol: { ...oneOf('TCP', 'UDP'), default: 'TCP' } }),
              'port',
            ),
          ),
          'x-kubernetes-list-type': 'map',
          'x-kubernetes-list-map-keys': ['port', 'protocol'],
          maxItems: 2,
        },
        limits: { ...map(QUANTITY), minProperties: 5 },
        source: {
          ...object({ git: object({ url: string }), oci: string, path: string }),
          oneOf: [{ required: ['git'] }, { required: ['oci'] }],
        },
        union: { ...object({ a: string, b: string, c: string }), minProperties: 1, maxProperties: 1 },
        either: { ...object({ a: string, b: string }), not: { required: ['a', 'b'] } },
        template: { type: 'object', 'x-kubernetes-embedded-resource': true, ...anything },
        extra: anything,
      }),
      'name',
    ),
  }),
  'spec',
);
