import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { ROOT } from '../../hack/control-plane/index.js';

export const COMPONENT = join(ROOT, 'config/components/monitoring');
const read = (name) => parse(readFileSync(join(COMPONENT, name), 'utf8'));

export const ruleFile = read('alerts.yaml').spec;
export const alerts = ruleFile.groups.flatMap(({ rules }) => rules);
export const dashboard = read('dashboard.json');

/** The dashboard's queries, with its variables filled in. */
export const panelQueries = dashboard.panels.flatMap(({ title, targets }) =>
  targets.map(({ expr, legendFormat = '' }) => ({
    title,
    legendFormat,
    expr: expr.replaceAll('$set', '.*').replaceAll('$__rate_interval', '5m'),
  })),
);
