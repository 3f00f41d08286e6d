import { InputError } from '../../../manifest/errors.js';
import type { Wording } from '../../../messages/remedy.js';
import { hashJson } from '../api/revision.js';
import type { Owner, Settings } from '../api/options.js';

const SKIP_HOOKS = 'kube-inventory.dev/skip-hooks';

export const HOW_TO_SKIP_HOOKS = `annotate the owner ${SKIP_HOOKS}: "true"`;

export const skipsHooks = ({ metadata }: Owner): boolean => metadata.annotations?.[SKIP_HOOKS] === 'true';

export const intervalOf = ({ intervalMs = 5 * 60_000 }: Settings): number => intervalMs;

/** How long watches may stand in for reads. They show neither a revoked right nor an event that a proxy has lost. */
export const trustedForMs = (settings: Settings): number => Math.max(12 * intervalOf(settings), 30_000);

export const hashSettings = (owner: Owner, settings: Settings): string =>
  hashJson([settings, skipsHooks(owner)]);

/** A setting that is refused here stops an apply, and never a cleanup. */
export function checkSettings({ intervalMs = 1, adoptLegacy }: Settings): void {
  if (!(intervalMs > 0)) throw new InputError(`intervalMs must be more than zero, and is ${intervalMs}`);
  if (adoptLegacy && !Array.isArray(adoptLegacy.kinds))
    throw new InputError('adoptLegacy.kinds must be a list, such as ["Deployment", "ConfigMap"]');
}

/** The options of a run that an owner has as settings of the same name. */
const SETTINGS = new Set(['adopt', 'allowEmpty', 'prune', 'pruneFirst', 'wait']);

export const asOwnerSetting: Wording = ({ option, value }) => {
  if (option === 'hooks') return HOW_TO_SKIP_HOOKS;
  return SETTINGS.has(option) ? `set ${option}: ${String(value)}` : undefined;
};
