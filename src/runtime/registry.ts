export interface Named {
  /** The one name used in help, logs, metrics and Events. */
  name: string;
  aliases: readonly string[];
}

/**
 * Applies a `--controllers` list as kube-controller-manager does: `*` is all, `name` adds one and
 * `-name` removes one. The first mention of a controller decides.
 */
export function selectControllers<C extends Named>(known: readonly C[], selection: readonly string[]): C[] {
  const choices = new Map<C, boolean>();
  for (const item of selection.filter((item) => item !== '*')) {
    const name = item.replace(/^-/, '');
    const controller = known.find((candidate) => [candidate.name, ...candidate.aliases].includes(name));
    if (!controller) {
      const valid = known
        .map((candidate) => `${candidate.name} (${candidate.aliases.join(', ')})`)
        .join(', ');
      throw new Error(`unknown controller ${JSON.stringify(name)}; valid names are ${valid}`);
    }
    if (!choices.has(controller)) choices.set(controller, name === item);
  }
  return known.filter((controller) => choices.get(controller) ?? selection.includes('*'));
}
