import { InputError } from '../../../manifest/errors.js';
import { isJsonObject } from '../../../manifest/object.js';
import type { Wording } from '../../../messages/remedy.js';
import { hashJson } from '../api/revision.js';
import type { Owner, Settings } from '../api/options.js';
import { unknownKeys } from './near-miss.js';

const SKIP_HOOKS = 'kube-inventory.dev/skip-hooks';

export const HOW_TO_SKIP_HOOKS = `annotate the owner ${SKIP_HOOKS}: "true"`;

export const skipsHooks = ({ metadata }: Owner): boolean => metadata.annotations?.[SKIP_HOOKS] === 'true';

export const intervalOf = ({ intervalMs = 5 * 60_000 }: Settings): number => intervalMs;

/** How long watches may stand in for reads. They show neither a revoked right nor an event that a proxy has lost. */
export const trustedForMs = (settings: Settings): number => Math.max(12 * intervalOf(settings), 30_000);

export const hashSettings = (owner: Owner, settings: Settings): string =>
  hashJson([settings, skipsHooks(owner)]);

const NAMES: Record<keyof Settings, true> = {
  ...{
    serviceAccountName: true,
    intervalMs: true,
    wait: true,
    prune: true,
    pruneFirst: true,
    maxPrune: true,
  },
  ...{ dangerousDeleteContents: true, adopt: true, adoptLegacy: true, ownerReferences: true },
  ...{ allowEmpty: true, suspend: true, retain: true },
};

/** The string "false" would turn these on, and each then deletes or takes more. */
const RISKY_SWITCHES = ['prune', 'pruneFirst', 'allowEmpty', 'adopt', 'dangerousDeleteContents'];

/** Refuses settings whose meaning is in doubt, which stops a cleanup too. Gives the keys that are merely unknown. */
export function checkMeaning(settings: unknown): string[] {
  if (!isJsonObject(settings)) throw new InputError('settings must return an object');
  const { adoptLegacy } = settings;
  const unknown = [
    ...unknownKeys(settings, Object.keys(NAMES)),
    ...(isJsonObject(adoptLegacy) ? unknownKeys(adoptLegacy, ['kinds', 'selector', 'fieldManagers']) : []),
  ];
  const problems = [
    ...unknown.flatMap(({ key, meant }) =>
      meant ? `there is no setting ${JSON.stringify(key)}: did you mean ${meant}?` : [],
    ),
    ...RISKY_SWITCHES.filter(
      (name) => typeof settings[name] === 'string' && settings[name] !== 'true' && settings[name] !== '',
    ).map((name) => `the setting ${name} must be true or false, and is a string`),
  ];
  if (problems.length > 0) throw new InputError(problems);
  return unknown.map(({ key }) => key);
}

/** A setting that is refused here stops an apply, and never a cleanup. */
export function checkForApply({ intervalMs = 1, maxPrune = 0, adoptLegacy }: Settings): void {
  if (!(intervalMs > 0)) throw new InputError(`intervalMs must be more than zero, and is ${intervalMs}`);
  if (!Number.isInteger(maxPrune) || maxPrune < 0)
    throw new InputError(`maxPrune must be a whole number, 0 or more, and is ${maxPrune}`);
  if (adoptLegacy && !Array.isArray(adoptLegacy.kinds))
    throw new InputError('adoptLegacy.kinds must be a list, such as ["Deployment", "ConfigMap"]');
}

/** The options of a run that an owner has as settings of the same name. */
const SETTINGS = new Set([
  'adopt',
  'allowEmpty',
  'dangerousDeleteContents',
  'maxPrune',
  'prune',
  'pruneFirst',
  'wait',
]);

export const asOwnerSetting: Wording = ({ option, value }) => {
  if (option === 'hooks') return HOW_TO_SKIP_HOOKS;
  return SETTINGS.has(option) ? `set ${option}: ${String(value)}` : undefined;
};
