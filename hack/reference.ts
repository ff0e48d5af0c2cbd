import type { JsonObject } from '../src/common/json.js';

interface Field {
  type?: string;
  description?: string;
  properties?: Record<string, Field>;
  additionalProperties?: Field;
  items?: Field;
  required?: string[];
  enum?: string[];
  default?: unknown;
  minimum?: number;
  maximum?: number;
  maxLength?: number;
  minItems?: number;
  maxItems?: number;
  maxProperties?: number;
  'x-kubernetes-validations'?: { message: string }[];
}

const hasFields = (field?: Field): boolean => Object.keys(field?.properties ?? {}).length > 0;
const escape = (text: string): string => text.replace(/[*|]/g, '\\$&');
const anchor = (path: string): string => path.toLowerCase().replace(/[^a-z]/g, '');

/** Lists each object once. Of several with the same shape, the outermost gets the table, and the others link to it. */
class Sections {
  private readonly objects: [path: string, field: Field][] = [];
  private readonly paths = new Map<string, string>();

  /** Adds an object and everything in it, level by level. */
  textsOf(path: string, field: Field): string[] {
    this.add(path, field);
    const texts: string[] = [];
    for (let next; (next = this.objects.shift());) texts.push(this.textOf(...next));
    return texts;
  }

  private add(path: string, field: Field): string {
    const shape = JSON.stringify(field.properties);
    const known = this.paths.get(shape);
    if (known) return known;
    this.paths.set(shape, path);
    this.objects.push([path, field]);
    return path;
  }

  private textOf(
    path: string,
    { properties = {}, required = [], 'x-kubernetes-validations': rules = [] }: Field,
  ): string {
    const rows = Object.entries(properties).map(([name, field]) => {
      const notes = [required.includes(name) && 'required', ...limitsOf(field)].filter(Boolean).join(', ');
      const fallback = typeof field.default === 'string' ? ` Default: ${field.default}.` : '';
      return `| \`${name}\` | ${this.typeOf(`${path}.${name}`, field)} | ${notes} | ${escape(field.description ?? '')}${fallback} |`;
    });
    const checks =
      rules.length > 0 ? ['', 'Also checked:', '', ...rules.map(({ message }) => `- ${message}`)] : [];
    return [
      `## ${path}`,
      '',
      '| Field | Type | Limits | Meaning |',
      '| --- | --- | --- | --- |',
      ...rows,
      ...checks,
    ].join('\n');
  }

  private typeOf(path: string, field: Field): string {
    if (field.enum) return field.enum.map((value) => `\`${value}\``).join(', ');
    if (field.items) return `list of ${this.typeOf(`${path}[]`, field.items)}`;
    if (field.additionalProperties) return `map of ${this.typeOf(path, field.additionalProperties)}`;
    return hasFields(field) ? `[object](#${anchor(this.add(path, field))})` : (field.type ?? 'any');
  }
}

function limitsOf(field: Field): (string | false)[] {
  const { minimum, maximum, maxLength, minItems = 0, maxItems, maxProperties } = field;
  return [
    maximum !== undefined && `${minimum} to ${maximum}`,
    maxLength !== undefined && !field.enum && `${maxLength} characters`,
    maxItems !== undefined && `${minItems} to ${maxItems} items`,
    maxProperties !== undefined && `${maxProperties} keys`,
    ...(hasFields(field) ? [] : (field['x-kubernetes-validations'] ?? []).map(({ message }) => message)),
  ];
}

function fieldsOf(crd: JsonObject): Record<string, Field> {
  const { versions } = crd.spec as unknown as { versions: [{ schema: { openAPIV3Schema: Field } }] };
  return versions[0].schema.openAPIV3Schema.properties ?? {};
}

/** The API reference, from the CRDs. */
export function reference(sets: JsonObject, grants: JsonObject, notice: string): string {
  const { spec = {}, status = {} } = fieldsOf(sets);
  const sections = new Sections();
  const texts = [
    ...sections.textsOf('spec', spec),
    ...sections.textsOf('status', status),
    ...sections.textsOf('WebhookGrant.spec', fieldsOf(grants).spec ?? {}),
  ];
  const introduction = [
    `<!-- ${notice} -->`,
    '# API reference',
    'A `WebhookSet` (`webhookset.dev/v1alpha1`, short name `whs`) is cluster-scoped, and its name has at most 63 characters. `kubectl explain whs` shows the same text.',
    'A `NamespacedWebhookSet` (`nwhs`) has the same fields but `modules`, within [the limits for tenants](tenants.md#what-a-tenant-may-write). A [`WebhookGrant`](#webhookgrantspec) (`whg`) is cluster-scoped.',
    [
      '| Annotation | Meaning |',
      '| --- | --- |',
      '| `webhookset.dev/rotate-ca` | A new value starts a [CA rotation](certificates.md#rotating-the-ca) |',
      '| `webhookset.dev/force-delete` | `"true"` lets go of a [conversion that its CRD still needs](crd-versions.md#removing-a-conversion) |',
      '| `webhookset.dev/force-hub` | Names a new [hub](conversion.md#limits), to accept despite kept data |',
    ].join('\n'),
  ];
  return `${[...introduction, ...texts].join('\n\n')}\n`;
}
