import type { Conversion } from '../../api/conversion.js';
import { printPointer } from '../../common/pointer.js';
import type { Crd } from '../../kube/resources.js';
import { checkRules } from '../index.js';
import { startsWith } from '../values.js';
import { Mapping } from './fields/mapping.js';
import { likelyRenames, type Rename } from './fields/renames.js';
import { describeGap, type Gap, gapsIn } from './fields/required.js';
import { unreadableValues } from './fields/unreadable.js';
import { type Observation, type Spoke, spokesOf } from './versions.js';

const MOST_GAPS = 20;

/** Words for the gaps of the spoke, then for those of the hub. `remedy` is for a field that is no likely rename. */
export function gapObservations(
  { spoke, hub, index }: Spoke,
  gaps: [inSpoke: Gap[], inHub: Gap[]],
  renames: Rename[],
  remedy: string,
): Observation[] {
  const path = ['versions', index];
  return gaps.flatMap((ofSide, side) => {
    const [version, origin] = side === 0 ? [spoke.name, hub.name] : [hub.name, spoke.name];
    const observe = (gap: Gap): Observation => {
      const text = describeGap(gap, version, origin);
      if (gap.sometimes)
        return { path, severity: 'note', message: `${text}. Require it in both, or give it a default` };
      const rename = renames.find(({ from, to }) => startsWith(side === 0 ? from : to, gap.path));
      const advice = rename
        ? `If it is ${printPointer(side === 0 ? rename.to : rename.from)} of ${origin}, convert one into the other`
        : remedy;
      const id = `required ${origin} ${version} ${printPointer(gap.path)}`;
      return { path, severity: 'warning', id, message: `${text}. ${advice}` };
    };
    return [false, true].flatMap((sometimes) => {
      const alike = ofSide.filter((gap) => gap.sometimes === sometimes);
      const shown = alike.slice(0, MOST_GAPS).map(observe);
      const [first] = shown;
      const message = `${alike.length - shown.length} more required fields of ${version} can lack a value`;
      return first && alike.length > shown.length ? [...shown, { ...first, id: undefined, message }] : shown;
    });
  });
}

/** What one version's rules and the two schemas show, without running anything. */
export function observeRules(pair: Spoke): Observation[] {
  const mappings = Mapping.between(pair);
  const [toHub, fromHub] = mappings;
  const gaps: [Gap[], Gap[]] = [gapsIn(toHub), gapsIn(fromHub)];
  const renames = gaps.flat().some(({ sometimes }) => !sometimes)
    ? likelyRenames(mappings, [toHub.sort().unheld, fromHub.sort().unheld])
    : [];
  const remedy = 'Add a rule or a constant for it, or give it a default';
  return [
    ...gapObservations(pair, gaps, renames, remedy),
    ...unreadableValues(pair).map(({ warning }) => warning),
  ];
}

/** The warnings that need only the CRD. None for rules that are refused. */
export const schemaWarnings = (conversion: Conversion, crd: Crd): Observation[] =>
  checkRules(conversion, crd).length > 0
    ? []
    : spokesOf(conversion, crd)
        .flatMap(observeRules)
        .filter(({ severity }) => severity === 'warning');
