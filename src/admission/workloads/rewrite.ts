// Turns an expression on a request for a Pod into one on a request for its workload.
import * as cel from '@marcbachmann/cel-js';
import { onOneLine } from '../../api/conditions.js';
import { WORKLOAD_KINDS } from '../../api/workloads.js';
import { quote } from '../../common/words.js';
import { Parser } from '../cel.js';
import { CONTROLLER_LABELS, type Mentions, UNTOLD_FIELDS } from './pod.js';

/** Why the templates of some kinds cannot answer an expression. */
export interface Gap {
  kinds: string[];
  why: string;
}

export interface PodExpression {
  mentions: Mentions;
  gaps: Gap[];
  /** The policy's variables that it reads. `all` if it uses them other than by name. */
  variables: Set<string> | 'all';
  readsPod: boolean;
  /** The expression on one line, given CEL that gives the Pod. */
  on(pod: string): string;
}

export const EVERY_KIND = WORKLOAD_KINDS.map(({ kind }) => kind);

const KIND = '{"group": "", "version": "v1", "kind": "Pod"}';
const RESOURCE = '{"group": "", "version": "v1", "resource": "pods"}';

/** The fields that differ in the Pod's request, which is a creation whatever happens to the workload. */
const OF_THE_POD = new Map<string, (pod: string) => string>([
  ['request.operation', () => '"CREATE"'],
  ['request.name', (pod) => `string(${pod}.metadata.name)`],
  ['request.kind', () => KIND],
  ['request.requestKind', () => KIND],
  ['request.resource', () => RESOURCE],
  ['request.requestResource', () => RESOURCE],
  [
    'authorizer.requestResource',
    (pod) =>
      `authorizer.group("").resource("pods").namespace(${pod}.metadata.namespace).name(${pod}.metadata.name)`,
  ],
]);

const MACROS = /^(all|exists(_one|One)?|filter|map|sortBy|opt(Flat)?Map|transform(List|Map|MapEntry))$/;

/** The iteration variables of a call, which hide those of the request in its other arguments. */
function boundBy(name: string, args: cel.ASTNode[]): string[] {
  if (!MACROS.test(name)) return [];
  const declared = args.slice(0, name === 'map' || args.length < 3 ? 1 : 2);
  return declared.flatMap((one) => (one.op === 'id' ? one.args : []));
}

interface Visit {
  node: cel.ASTNode;
  bound: string[];
  /** The field that is selected from it. */
  field?: string;
}

function childrenOf({ node, bound }: Visit): Visit[] {
  const within = (nodes: cel.ASTNode[], names = bound): Visit[] =>
    nodes.map((child) => ({ node: child, bound: names }));
  switch (node.op) {
    case 'value':
    case 'id':
      return [];
    case '.':
    case '.?':
      return [{ node: node.args[0], bound, field: node.args[1] }];
    case 'call':
      return within(node.args[1]);
    case 'rcall': {
      const [name, target, args] = node.args;
      return [...within([target]), ...within(args, [...bound, ...boundBy(name, args)])];
    }
    case 'map':
      return within(node.args.flat());
    default:
      return within([node.args].flat());
  }
}

/** The names in `a.b.c`, as far back as it only selects fields. */
function chainOf(node: cel.ASTNode): string[] {
  if (node.op === 'id') return [node.args];
  return node.op === '.' || node.op === '.?' ? [...chainOf(node.args[0]), node.args[1]] : [''];
}

/** A variable may hold the spec or the status. */
function mayBeOfPod(owner: cel.ASTNode): boolean {
  const chain = chainOf(owner);
  if (chain[0] === 'params' || chain[0] === 'namespaceObject') return false;
  return ['spec', 'status'].includes(chain.at(-1) ?? '') || (chain[0] === 'variables' && chain.length === 2);
}

const parser = new Parser(cel);

export function readPodExpression(text: string): PodExpression {
  const edits: { node: cel.ASTNode; make: (pod: string) => string }[] = [];
  const read: PodExpression = {
    mentions: { fields: new Set(), texts: new Set() },
    gaps: [],
    variables: new Set(),
    readsPod: false,
    on: (pod) =>
      onOneLine(
        edits
          .toSorted((a, b) => b.node.start - a.node.start)
          .reduce((all, { node, make }) => all.slice(0, node.start) + make(pod) + all.slice(node.end), text),
      ),
  };
  const gap = (why: string, kinds = EVERY_KIND): void => void read.gaps.push({ kinds, why });

  // Only identifiers are replaced: their offsets are exact, whatever brackets and comments stand around them.
  const replace = (node: cel.ASTNode, name: string, field: string | undefined): void => {
    const ofPod = OF_THE_POD.get(`${name}.${field}`);
    if (name === 'object') edits.push({ node, make: (pod) => pod });
    else if (name === 'oldObject') edits.push({ node, make: () => 'dyn(null)' });
    else if (ofPod) edits.push({ node, make: (pod) => `{"${field}": ${ofPod(pod)}}` });
    else if (name === 'request' && !field) gap('it uses request as a whole');
    else if (name === 'variables' && !field) read.variables = 'all';
    else if (name === 'variables' && field && read.variables !== 'all') read.variables.add(field);

    const readsNames = ofPod && (field === 'name' || name === 'authorizer');
    if (readsNames) read.mentions.texts.add('name').add('namespace');
    if (readsNames || name === 'object') read.readsPod = true;
  };

  const { root } = parser.parse(text, { steps: Infinity });
  if (!root) gap('the parser cannot read it');
  const pending: Visit[] = root ? [{ node: root, bound: [] }] : [];
  for (let visit = pending.pop(); visit; visit = pending.pop()) {
    const { node, bound, field } = visit;
    pending.push(...childrenOf(visit));
    if (node.op === 'id' && !bound.includes(node.args)) replace(node, node.args, field);
    if (node.op === 'id' && node.args === 'object' && bound.includes('variables')) gap('it hides variables');
    if (node.op === '.' || node.op === '.?') {
      const [owner, name] = node.args;
      read.mentions.fields.add(name);
      if (UNTOLD_FIELDS.includes(name) && mayBeOfPod(owner)) gap(`no template tells a Pod's ${name}`);
    }
    if (node.op === 'value' && typeof node.args === 'string') {
      read.mentions.texts.add(node.args);
      const kinds = CONTROLLER_LABELS.get(node.args);
      if (kinds) gap(`the controller adds the label ${quote(node.args)}`, kinds);
    }
  }
  return read;
}
