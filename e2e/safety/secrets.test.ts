import { inspect } from 'node:util';
import { expect } from 'vitest';
import { admin, ledgerOf, manifestFile, scratchFile, secret } from '../support/index.js';
import { admissionPolicy, denial } from './policy.js';
import { annotated, test, type Site } from './site.js';

const [OLD, NEW] = ['old-tangerine-walrus', 'new-marzipan-otter'];
const base64 = (text: string) => Buffer.from(text).toString('base64');
const holding = (password: unknown, extra = {}) => secret('db', '', { stringData: { password }, ...extra });

function expectNoValue(shown: unknown) {
  const text = inspect(shown, { depth: null, maxStringLength: null, maxArrayLength: null, showHidden: true });
  for (const value of [OLD, NEW].flatMap((one) => [one, base64(one)])) expect(text).not.toContain(value);
  return text;
}

/** Checks all that these runs show: results, errors with their causes, events, the listing and the ledger. */
async function shownBy(site: Site, ...runs: ((options: object) => Promise<unknown>)[]) {
  const shown: unknown[] = [];
  for (const run of runs) {
    shown.push(await run({ onEvent: (event) => shown.push(event) }).catch((error) => error));
    shown.push(await site.web.list(), await admin.get(ledgerOf('web', site.ns)));
  }
  return expectNoValue(shown);
}

const applying = (site: Site, object: object) =>
  shownBy(
    site,
    (options) => site.web.diff([object], options),
    (options) => site.web.apply([object], { ...options, dryRun: true }),
    (options) => site.web.apply([object], options),
  );

test('a diff names the key of a Secret that changes, and no value', async ({ site }) => {
  expect(await applying(site, holding(OLD))).toContain('password');
  const { code, stdout, stderr } = await site.proxy.inventory([
    ...['diff', 'web', '-n', site.ns, '-f', manifestFile([holding(NEW)])],
  ]);
  expect(code).toBe(1);
  expect(expectNoValue([stdout, stderr])).toContain('password');
  expect(await applying(site, holding(NEW))).toContain('/data/password');
});

test('a diff hides the copies of a Secret that other tools keep in its annotations', async ({ site }) => {
  const copy = (value: string) => JSON.stringify({ stringData: { password: value } });
  const annotations = (value: string) => ({
    'kubectl.kubernetes.io/last-applied-configuration': copy(value),
    'kapp.k14s.io/original': copy(value),
  });
  await admin.create(secret('db', site.ns, annotated(annotations(OLD), { stringData: { password: OLD } })));
  const next = holding(NEW, annotated(annotations(NEW)));
  expect(await shownBy(site, (options) => site.web.diff([next], { ...options, adopt: true }))).toContain(
    'adopted',
  );
});

const invalid = {
  'data that is not base64': { stringData: undefined, data: { password: `${NEW}!` } },
  'a value that is a list': { stringData: { password: [NEW] } },
  'stringData that is text': { stringData: NEW },
  'a misspelt field': { stringData: undefined, stringdata: { password: NEW } },
  'an invalid key': { stringData: { 'bad key': NEW } },
  'a value that its type refuses': {
    type: 'kubernetes.io/dockerconfigjson',
    stringData: { '.dockerconfigjson': NEW },
  },
  'the value in an invalid label': { metadata: { labels: { copy: `${NEW}!` } } },
};

test.for(Object.keys(invalid))('a Secret refused for %s shows no value', async (fault, { site }) => {
  await site.web.apply([holding(OLD)]);
  expect(await applying(site, holding(NEW, invalid[fault]))).toMatch(/IncompleteError|InputError/);
});

test.for([{}, { 'kube-inventory.dev/recreate': 'true' }])(
  'a change to an immutable Secret with the annotations %j shows no value',
  async (annotations, { site }) => {
    const frozen = (value: string) => holding(value, annotated(annotations, { immutable: true }));
    await site.web.apply([frozen(OLD)]);
    expect(await applying(site, frozen(NEW))).toMatch(/immutable|recreated/);
  },
);

const verdicts = {
  denies: (quote: string) => denial(quote),
  'denies with causes': (quote: string) =>
    denial(quote, {
      code: 422,
      reason: 'Invalid',
      details: {
        causes: [{ field: 'data', reason: 'FieldValueInvalid', message: quote }, { message: quote }],
      },
    }),
  'puts it in the reason': (quote: string) => denial('', { reason: quote }),
  warns: (quote: string) => ({ warnings: [quote] }),
};

test.for(Object.keys(verdicts))(
  'a policy that quotes a Secret and %s shows no value',
  async (verdict, { site }) => {
    await site.web.apply([holding(OLD)]);
    let quoted = 0;
    const lift = await admissionPolicy(site.ns, ({ kind, object, oldObject }) => {
      if (kind.kind !== 'Secret') return undefined;
      quoted++;
      const values = [object, oldObject].flatMap((one) => one?.data.password ?? []);
      return verdicts[verdict](`weak: ${values.flatMap((value) => [value, atob(value)]).join(' ')}`);
    });
    await applying(site, holding(NEW));
    await shownBy(site, (options) => site.web.delete(options));
    await lift();
    expect(quoted).toBeGreaterThanOrEqual(4);
  },
);

test.for([
  ['an unclosed quote', `"${NEW}\n`],
  ['a colon', `${NEW}: ${NEW}: x\n`],
  ['an alias', `*${NEW}\n`],
  ['a tag', `!${NEW} x\n`],
])('a Secret whose YAML is broken by %s shows no value', async ([, value], { site }) => {
  const text = `apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData:\n  password: ${value}`;
  const { stdout, stderr } = await site.command(['diff', 'web', '-f', scratchFile('db.yaml', text)]);
  expect(expectNoValue([stdout, stderr])).toMatch(/db\.yaml|created/);
});

test('the ledger is the same for two values of a Secret', async ({ site }) => {
  await site.web.apply([holding(OLD)]);
  const before = await site.entries();
  await site.web.apply([holding(NEW)]);
  expect(await site.entries()).toEqual(before);
});
