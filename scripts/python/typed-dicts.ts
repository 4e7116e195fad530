// Spells zod's objects as Python's TypedDicts.

import * as z from 'zod/mini';
import { NOTES } from '../../lib/shapes/described.ts';

type Shape = z.core.$ZodType;
/** The shapes that have a name, or a spelling of their own. */
export type Spellings = ReadonlyMap<Shape, string>;

export interface Member {
  readonly name: string;
  readonly type: string;
  readonly isOptional: boolean;
  readonly note?: string;
}

export function typeOf(shape: Shape, spellings: Spellings): string {
  const spelled = spellings.get(shape);
  if (spelled) return spelled;
  const { def } = (shape as z.core.$ZodTypes)._zod;
  switch (def.type) {
    case 'string':
      return NOTES.get(shape)?.format === 'date-time' ? 'datetime' : 'str';
    case 'number':
      return shape instanceof z.ZodMiniNumberFormat ? 'int' : 'float';
    case 'boolean':
      return 'bool';
    case 'unknown':
      return 'Any';
    case 'enum':
      return `Literal[${Object.values(def.entries)
        .map((value) => JSON.stringify(value))
        .join(', ')}]`;
    case 'optional':
      return typeOf(def.innerType, spellings);
    case 'nullable':
      return `${typeOf(def.innerType, spellings)} | None`;
    case 'array':
      return `list[${typeOf(def.element, spellings)}]`;
    case 'record':
      return `dict[str, ${typeOf(def.valueType, spellings)}]`;
    default:
      throw new Error(`Python has no name for a shape of the type ${def.type}; give it one in scripts/python/files.ts`);
  }
}

const noteOf = (shape: Shape): string | undefined =>
  NOTES.get(shape)?.description ?? (shape instanceof z.ZodMiniOptional ? noteOf(shape.def.innerType) : undefined);

export const membersOf = (object: Shape, spellings: Spellings): Member[] =>
  Object.entries<Shape>((object as z.ZodMiniObject).shape).map(([name, shape]) => ({
    name,
    type: typeOf(shape, spellings),
    isOptional: shape instanceof z.ZodMiniOptional,
    note: noteOf(shape),
  }));

/** Python 3.10 has no `NotRequired`, so a class with both kinds of member has the required ones in a base. */
export function typedDict(name: string, members: readonly Member[], doc?: string): string {
  if (members.some((member) => member.name === 'from'))
    return `${name} = TypedDict("${name}", {${members.map(({ name, type }) => `"${name}": ${type}`).join(', ')}})`;
  const classOf = (head: string, own: readonly Member[], docstring?: string): string =>
    [
      `class ${head}:`,
      ...(docstring ? [`    """${docstring}"""\n`] : []),
      ...own.map(({ name, type, note }) => `    ${name}: ${type}${note ? `  # ${note}` : ''}`),
    ].join('\n');
  const [required, optional] = [members.filter((one) => !one.isOptional), members.filter((one) => one.isOptional)];
  if (optional.length === 0) return classOf(`${name}(TypedDict)`, required, doc);
  if (required.length === 0) return classOf(`${name}(TypedDict, total=False)`, optional, doc);
  return `${classOf(`_${name}(TypedDict)`, required)}\n\n\n${classOf(`${name}(_${name}, total=False)`, optional, doc)}`;
}
