// npm's `prepack` script: refuses to pack a prebuild that was made from other sources.
import { filesUnder, isCurrent } from './stamp.js';

const prebuilds = filesUnder('prebuilds').filter((file) => file.endsWith('.node'));
const stale = prebuilds.filter((file) => !isCurrent(file));
if (stale.length > 0) {
  console.error(
    `These were not built from the present sources: ${stale.join(', ')}. Run \`npm run prebuilds\`, or delete them.`,
  );
  process.exit(1);
}
if (prebuilds.length === 0)
  console.error(
    'There are no prebuilds, so this package will build from source. `npm run prebuilds` makes them.',
  );
