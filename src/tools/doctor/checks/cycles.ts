/** For each backend, those whose return it blocks while it is down. */
export type BlockGraph<T> = ReadonlyMap<T, ReadonlySet<T>>;

/** The groups of two or more in which each blocks every other, at least through others. This is Tarjan's algorithm. */
export function cyclesIn<T>(graph: BlockGraph<T>): T[][] {
  const cycles: T[][] = [];
  const stack: T[] = [];
  const depths = new Map<T, number>();
  function visit(node: T): number {
    const known = depths.get(node);
    if (known !== undefined) return known;
    const depth = stack.push(node) - 1;
    depths.set(node, depth);
    let lowest = depth;
    for (const next of graph.get(node) ?? []) lowest = Math.min(lowest, visit(next));
    if (lowest < depth) return lowest;
    const group = stack.splice(depth);
    for (const member of group) depths.set(member, Infinity);
    if (group.length > 1) cycles.push(group);
    return Infinity;
  }
  for (const node of graph.keys()) visit(node);
  return cycles;
}

/** With all of `cycle` down: whose webhooks must fail open, and the order in which the backends can then start. */
export function recoveryOf<T>(graph: BlockGraph<T>, cycle: T[]): { opened: T[]; order: T[] } {
  const [opened, order] = [new Set<T>(), new Set<T>()];
  while (order.size < cycle.length) {
    const down = cycle.filter((node) => !order.has(node));
    const blockers = down
      .filter((node) => !opened.has(node))
      .map((node) => ({ node, victims: down.filter((other) => graph.get(node)?.has(other)) }));
    const blocked = new Set(blockers.flatMap(({ victims }) => victims));
    const free = down.filter((node) => !blocked.has(node));
    for (const node of free) order.add(node);
    if (free.length > 0) continue;
    // One that blocks itself has to be opened in any case.
    const own = blockers.filter(({ node, victims }) => victims.includes(node));
    const next =
      own.length > 0 ? own : blockers.sort((a, b) => b.victims.length - a.victims.length).slice(0, 1);
    for (const { node } of next) opened.add(node);
  }
  return { opened: [...opened], order: [...order] };
}
