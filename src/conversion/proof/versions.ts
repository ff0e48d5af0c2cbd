import type { Conversion, FieldRule } from '../../api/conversion.js';
import type { Crd } from '../../kube/resources.js';
import { type Version, versionsOf } from '../../schema/custom.js';

/** A version other than the hub, and its rules. */
export interface Spoke {
  /** In the conversion's `versions`. */
  index: number;
  spoke: Version;
  hub: Version;
  fields: FieldRule[];
}

export interface Concern {
  /** What it is about, whatever the seed and the wording. Default: the message. */
  id?: string;
  message: string;
}

/** Something to say about a conversion. */
export interface Observation extends Concern {
  /** Inside the conversion's rules. */
  path: (string | number)[];
  severity: 'error' | 'warning' | 'unchecked' | 'note';
}

/** Leaves out a version that the CRD lacks. */
export function spokesOf(conversion: Conversion, crd: Crd): Spoke[] {
  const sides = versionsOf(crd);
  const hub = sides.get(conversion.hub);
  return conversion.versions.flatMap(({ name, fields = [] }, index) => {
    const spoke = sides.get(name);
    return hub && spoke ? { index, spoke, hub, fields } : [];
  });
}

const STAGES = ['alpha', 'beta', undefined];

function rankOf(version: string): number[] {
  const [, major = -1, stage, minor = 0] = /^v(\d+)(?:(alpha|beta)(\d+))?$/.exec(version) ?? [];
  return [Number(major), STAGES.indexOf(stage), Number(minor)];
}

/** The version that is likely to outlive the others. Among names that have no order, the last. */
export const newestVersion = ({ spec }: Crd): string =>
  spec.versions
    .map(({ name }) => ({ name, rank: rankOf(name) }))
    .sort((a, b) => a.rank.map((part, at) => part - (b.rank[at] ?? 0)).find(Boolean) ?? 0)
    .at(-1)?.name ?? '';

/** A conversion in which every field keeps its path. */
export const withoutRules = (crd: Crd, hub = newestVersion(crd)): Conversion => ({
  hub,
  versions: crd.spec.versions.filter(({ name }) => name !== hub).map(({ name }) => ({ name })),
});
