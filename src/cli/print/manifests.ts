import type { Manifest } from '../../manifest/object.js';
import { formatData, toYaml } from './data.js';

/** YAML documents, or one JSON List. */
export function formatManifests(items: readonly Manifest[], format: 'yaml' | 'json'): string {
  if (format === 'json') return formatData({ apiVersion: 'v1', kind: 'List', items }, format) ?? '';
  return items.map((manifest) => `---\n${toYaml(manifest)}`).join('');
}
