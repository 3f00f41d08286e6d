import { writeFileSync } from 'node:fs';
import { dump } from 'js-yaml';
import { crd, rbac } from './manifests.js';

const header = '# Made by `npm run manifests` from manifests.ts.\n';
writeFileSync('crd.yaml', header + dump(crd));
writeFileSync('rbac.yaml', header + rbac.map((object) => dump(object, { flowLevel: 3 })).join('---\n'));
