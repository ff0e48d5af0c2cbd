import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Conversion } from '../api/conversion.js';
import { memoize } from '../common/memo.js';
import type { Version } from '../schema/custom.js';
import type { GroupVersionKind, SchemaSource } from '../schema/schema.js';
import type { BatchCall } from '../server/conversion.js';
import type { Handler } from '../server/plugin.js';
import { Allowances } from './allowance.js';
import { type ConversionCode, type Converter, converterFor, routeOf } from './converter.js';
import { protectionOf } from './protection.js';

interface Compiled {
  kind: GroupVersionKind;
  toVersion: string;
  route: Version[];
  converter: Converter;
  /** The schemas were looked up in this turn of the event loop, so the rest of a list need not. */
  fresh: boolean;
}

/** Converts by the CRD's schemas as they are at each call. */
export function conversionHandler(
  conversion: Conversion,
  schemas: SchemaSource,
  code?: ConversionCode,
): Handler {
  const compiled: Compiled[] = [];
  // Comparing a few entries is cheaper than building a key for each object of a list.
  const find = ({ group, version, kind }: GroupVersionKind, toVersion: string): Compiled | undefined =>
    compiled.find(
      (one) =>
        one.toVersion === toVersion &&
        one.kind.version === version &&
        one.kind.kind === kind &&
        one.kind.group === group,
    );

  async function versionOf(kind: GroupVersionKind): Promise<Version> {
    const schema = await schemas.schemaOf(kind);
    if (!schema) throw new Error(`no CRD has a version ${kind.version} of ${kind.kind}.${kind.group}`);
    return { name: kind.version, schema };
  }

  async function lookUp(kind: GroupVersionKind, toVersion: string): Promise<Converter> {
    const route = await Promise.all(
      routeOf(conversion, kind.version, toVersion).map((version) => versionOf({ ...kind, version })),
    );
    const last = find(kind, toVersion);
    const converter = last?.route.every(({ schema }, index) => schema === route[index]?.schema)
      ? last.converter
      : converterFor(conversion, route, code);
    const entry = Object.assign(last ?? {}, { kind, toVersion, route, converter, fresh: true });
    if (!last) compiled.push(entry);
    setImmediate(() => (entry.fresh = false));
    return converter;
  }

  const allowances = new Allowances();
  // The objects of one review share their call.
  const allowanceOf = memoize(({ list }: BatchCall) => allowances.of(list));

  return {
    protection: protectionOf(schemas, (kind, toVersion) => {
      const last = find(kind, toVersion);
      return last?.fresh ? last.converter : lookUp(kind, toVersion);
    }),
    convert(object, call) {
      const { kind, toVersion } = call;
      const allowance = allowanceOf(call);
      const last = find(kind, toVersion);
      const pause = allowance.wantsPause();
      if (last?.fresh && !pause) return last.converter(object, allowance);
      const ready = pause ? nextTurn().then(() => lookUp(kind, toVersion)) : lookUp(kind, toVersion);
      return ready.then((converter) => converter(object, allowance));
    },
  };
}
