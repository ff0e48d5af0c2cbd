import { parseJson, printJson } from '../../../src/common/json.js';
import { converterFor, routeOf } from '../../../src/conversion/converter.js';

export const string = { type: 'string' };
export const integer = { type: 'integer' };
export const boolean = { type: 'boolean' };
export const anything = { 'x-kubernetes-preserve-unknown-fields': true };
export const oneOf = (...values) => ({ type: 'string', enum: values });
export const object = (properties) => ({ type: 'object', properties });
export const list = (items) => ({ type: 'array', items });
export const map = (values) => ({ type: 'object', additionalProperties: values });

export const crdOf = (schemas) => ({
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: 'widgets.example.com' },
  spec: {
    group: 'example.com',
    scope: 'Namespaced',
    names: { kind: 'Widget', plural: 'widgets' },
    versions: Object.entries(schemas).map(([name, openAPIV3Schema]) => ({
      name,
      served: true,
      storage: name === 'v2',
      schema: { openAPIV3Schema },
    })),
  },
});

/** Converts as over the wire: the result shares nothing with the object, or with any other result. */
export function convertWith(conversion, schemas, code = undefined) {
  const converters = new Map();
  return (widget, from, to) => {
    const route = routeOf(conversion, from, to).map((name) => ({ name, schema: schemas[name] }));
    if (!converters.has(from + to)) converters.set(from + to, converterFor(conversion, route, code));
    return parseJson(printJson(converters.get(from + to)(parseJson(printJson(widget)))));
  };
}

/** Three versions that differ in every way that a rule can express, and in ways that none does. */
export const schemas = {
  v1: object({
    spec: object({
      size: string,
      mode: string,
      image: string,
      host: string,
      legacy: boolean,
      level: oneOf('low', 'high'),
      ports: list(object({ name: string, num: integer, note: string })),
      env: list(object({ name: string, value: string })),
      volumes: list(object({ name: string, path: string, old: integer })),
      peers: list(string),
      zones: map(object({ weight: integer })),
      flags: list(oneOf('a', 'b')),
      extra: anything,
      paused: boolean,
    }),
    status: object({ ready: integer, phase: string }),
  }),
  v2: object({
    spec: object({
      scale: object({ replicas: integer, surge: integer }),
      mode: oneOf('Turbo', 'Eco', 'Balanced'),
      image: object({ name: string, tag: string }),
      hosts: list(string),
      level: oneOf('low', 'high', 'extreme'),
      network: object({ ports: list(object({ name: string, number: integer, protocol: string })) }),
      env: map(string),
      volumes: map(object({ mountPath: string, readOnly: boolean, name: string })),
      peers: list(object({ address: string, port: integer })),
      zones: map(object({ share: integer, region: string })),
      flags: list(oneOf('a', 'b', 'c')),
      extra: object({ known: integer }),
    }),
    status: object({ readyReplicas: integer, paused: boolean, reason: { ...string, nullable: true } }),
  }),
  v3: object({
    spec: object({
      replicas: integer,
      hosts: list(string),
      ports: map(object({ number: string })),
      env: map(string),
      novel: list(integer),
    }),
    status: object({ readyReplicas: integer, paused: oneOf('Yes', 'No'), reason: string }),
  }),
};

export const conversion = {
  hub: 'v2',
  versions: [
    {
      name: 'v1',
      fields: [
        { from: '/spec/size', to: '/spec/scale/replicas', as: 'Number' },
        { from: '/spec/mode', to: '/spec/mode', values: { fast: 'Turbo', slow: 'Eco' } },
        { from: '/spec/image', to: '/spec/image/name' },
        { from: '/spec/host', to: '/spec/hosts', as: 'List' },
        { from: '/spec/ports/*/num', to: '/spec/network/ports/*/number' },
        { from: '/spec/env', to: '/spec/env', as: 'Map', key: 'name' },
        { from: '/spec/env/*/value', to: '/spec/env/*' },
        { from: '/spec/volumes', to: '/spec/volumes', as: 'Map', key: 'name' },
        { from: '/spec/volumes/*/path', to: '/spec/volumes/*/mountPath' },
        { from: '/spec/peers/*', to: '/spec/peers/*/address' },
        { from: '/spec/zones/*/weight', to: '/spec/zones/*/share' },
        { from: '/spec/paused', to: '/status/paused' },
        { from: '/status/ready', to: '/status/readyReplicas' },
      ],
    },
    {
      name: 'v3',
      fields: [
        { from: '/spec/replicas', to: '/spec/scale/replicas' },
        { from: '/spec/ports', to: '/spec/network/ports', as: 'KeyedList', key: 'name' },
        { from: '/spec/ports/*/number', to: '/spec/network/ports/*/number', as: 'Number' },
        { from: '/status/paused', to: '/status/paused', values: { Yes: 'true', No: 'false' } },
      ],
    },
  ],
};
