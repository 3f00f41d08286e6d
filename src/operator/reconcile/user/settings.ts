import { untilAborted } from '../../../kube/signals.js';
import { listSome } from '../../../messages/list.js';
import type { Settings } from '../api/options.js';
import { checkForApply, checkMeaning } from '../owner/settings.js';
import type { ReconcileContext } from '../step/context.js';
import { SLOW_AFTER_MS, yieldWorkerIfSlow } from '../step/deadlines.js';
import { asError } from '../step/result.js';

/** What `settings` returned or threw, or why that is refused. */
export async function settingsFor(context: ReconcileContext): Promise<Settings | Error> {
  const { options, owner, handle, loop, signal } = context;
  if (!options.settings) return {};
  try {
    const calling = untilAborted<Settings | undefined>(signal, () => options.settings?.(owner));
    const settings = (await yieldWorkerIfSlow(loop, SLOW_AFTER_MS.userCode, calling)).value ?? {};
    const unknown = checkMeaning(settings).map((key) => JSON.stringify(key));
    if (unknown.length > 0)
      context.warn(`unknown settings are ignored: ${listSome(unknown, 10)}`, 'UnknownSetting');
    if (handle.alive) checkForApply(settings);
    return settings;
  } catch (thrown) {
    return asError(thrown);
  }
}
