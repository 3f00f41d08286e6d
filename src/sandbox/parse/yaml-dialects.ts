import { CORE_SCHEMA, FAILSAFE_SCHEMA, Type } from 'js-yaml';

const merge = new Type('tag:yaml.org,2002:merge', { kind: 'scalar', resolve: (text) => text === '<<' });

/** As Go reads it: `0644` is octal, and `_` may separate digits. */
const integer = new Type('tag:yaml.org,2002:int', {
  kind: 'scalar',
  resolve: (text: string) => /^[-+]?(0[0-7_]*|0x[\da-f]+|0o[0-7]+|0b[01]+|[1-9][\d_]*)$/i.test(text),
  construct: (text: string) =>
    (text.startsWith('-') ? -1 : 1) * Number(text.replace(/[-+_]/g, '').replace(/^0(?=\d)/, '0o')),
});

const wordBoolean = new Type('tag:yaml.org,2002:bool', {
  kind: 'scalar',
  resolve: (text: string) => /^(y|yes|true|on|n|no|false|off)$/i.test(text),
  construct: (text: string) => /^(y|t|on)/i.test(text),
});

/** The ways in which kustomize and helm read YAML. Only in 1.1 are `on` and `yes` booleans. */
export const YAML_DIALECTS = {
  'yaml-1.1': CORE_SCHEMA.extend({ implicit: [merge, integer, wordBoolean] }),
  'yaml-1.2': CORE_SCHEMA.extend({ implicit: [merge, integer] }),
  /** Every scalar stays as it is written, so that the version 1.10 does not become 1.1. */
  text: FAILSAFE_SCHEMA.extend({ implicit: [merge] }),
};
export type YamlDialect = keyof typeof YAML_DIALECTS;
