import { conversion } from '../../api/conversion.js';
import type { GroupVersionKind } from '../../schema/schema.js';
import { definePlugin } from '../../server/plugin.js';
import { type Converter, converterFor, routeOf, type Version } from './converter.js';

export { checkConversion } from './check.js';

interface Compiled {
  route: Version[];
  converter: Converter;
  /** The schemas were looked up in this turn of the event loop, so the rest of a list need not. */
  fresh: boolean;
}

export const conversionPlugin = definePlugin({
  name: 'conversion',
  config: conversion,
  wants: { schemas: true },
  init({ config, schemas }) {
    const compiled = new Map<string, Compiled>();

    async function versionOf(kind: GroupVersionKind): Promise<Version> {
      const schema = await schemas.schemaOf(kind);
      if (!schema) throw new Error(`no CRD has a version ${kind.version} of ${kind.kind}.${kind.group}`);
      return { name: kind.version, schema };
    }

    async function lookUp(key: string, kind: GroupVersionKind, toVersion: string): Promise<Converter> {
      const route = await Promise.all(
        routeOf(config, kind.version, toVersion).map((version) => versionOf({ ...kind, version })),
      );
      const last = compiled.get(key);
      const converter = last?.route.every(({ schema }, index) => schema === route[index]?.schema)
        ? last.converter
        : converterFor(config, route);
      const entry = { route, converter, fresh: true };
      compiled.set(key, entry);
      setImmediate(() => (entry.fresh = false));
      return converter;
    }

    return {
      convert(object, { kind, toVersion }) {
        const key = `${kind.kind}.${kind.group}/${kind.version}/${toVersion}`;
        const last = compiled.get(key);
        return last?.fresh
          ? last.converter(object)
          : lookUp(key, kind, toVersion).then((converter) => converter(object));
      },
    };
  },
});
