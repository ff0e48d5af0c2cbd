import type { MatchRule } from './matching.js';

interface Requested {
  plural: string;
  subresource?: string;
  kind: { kind: string };
}

/**
 * Defaults leave a subresource of another kind, such as a Scale, alone, unless the rules name nothing else.
 * `status` and the likes of `pods/resize` carry the resource's own kind.
 */
export function takesDefaults(rules: MatchRule[], { plural, subresource, kind }: Requested): boolean {
  if (!subresource || subresource === 'status' || `${kind.kind.toLowerCase()}s` === plural) return true;
  return (
    rules.length > 0 &&
    rules.every(({ resources }) => resources.every((name) => name.endsWith(`/${subresource}`)))
  );
}
