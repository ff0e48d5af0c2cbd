import type { KubeObject } from '../../kube/resources.js';

/** One thing to say, and the objects that it is true of. */
export interface ObjectGroup {
  what: string;
  count: number;
  /** The first of them, as `NAMESPACE/NAME`. */
  objects: string[];
}

const MOST_GROUPS = 100;
const MOST_OBJECTS = 100;
const LONGEST = 1000;

/** Groups objects by what is said of them, in bounded memory. */
export class Tally {
  private readonly byText = new Map<string, ObjectGroup>();

  /** `rest` names whatever comes after the hundredth group. */
  constructor(private readonly rest: string) {}

  add(texts: string[], { metadata: { namespace, name } }: KubeObject): void {
    const counted = new Set<ObjectGroup>();
    for (const text of texts.map((whole) => whole.slice(0, LONGEST))) {
      const what = this.byText.has(text) || this.byText.size < MOST_GROUPS ? text : this.rest;
      const group = this.byText.get(what) ?? { what, count: 0, objects: [] };
      this.byText.set(what, group);
      counted.add(group);
    }
    for (const group of counted)
      if (++group.count <= MOST_OBJECTS) group.objects.push(namespace ? `${namespace}/${name}` : name);
  }

  get groups(): ObjectGroup[] {
    return [...this.byText.values()].sort((a, b) => b.count - a.count || a.what.localeCompare(b.what));
  }
}
