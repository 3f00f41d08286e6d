import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** The licence notices of the packages that these bundled files belong to. */
export function licenceNotices(files) {
  const folders = new Set(files.flatMap((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []));
  return [...folders]
    .map(noticeOf)
    .sort()
    .join(`\n${'-'.repeat(80)}\n\n`);
}

function noticeOf(folder) {
  const read = (file) => readFileSync(join(folder, file), 'utf8').trim();
  const { name, version, license } = JSON.parse(read('package.json'));
  const texts = readdirSync(folder).filter((file) => /^(licen[cs]e|notice|copying)/i.test(file));
  if (texts.length === 0)
    throw new Error(`${name} is in the bundle, and has no licence file to ship with it.`);
  return `${name} ${version}${license ? ` (${license})` : ''}\n\n${texts.map(read).join('\n\n')}\n`;
}
