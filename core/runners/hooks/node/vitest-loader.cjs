// A module hook that hands over vitest's main class. A reporter that is named on the command line
// would displace those in the user's config.
'use strict';

function expose(url, loaded) {
  const isVitests = loaded.format === 'module' && url.includes('/vitest/dist/');
  if (!isVitests || !loaded.source) return loaded;
  const source = Buffer.from(loaded.source).toString();
  if (!/^(class Vitest|(var|let|const) Vitest = class) /m.test(source)) return loaded;
  return { ...loaded, source: `${source}\n;globalThis[Symbol.for('cohort.vitest')](Vitest);` };
}

exports.loadNow = (url, context, next) => expose(url, next(url, context));
exports.load = async (url, context, next) => expose(url, await next(url, context));
