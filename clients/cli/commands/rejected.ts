import type { RejectedList } from '../../../lib/shapes/store.ts';
import { answerPage, connectTo, defineCommand, wholeNumber } from '../command.ts';
import { table } from '../terminal.ts';

const COLUMNS = ['at', 'kind', 'id', 'write_token', 'rows', 'reason'];

defineCommand('rejected <store>', 'list what was set aside: conflicts, fenced adds and damaged segments', [
  'rejected run-1',
  'rejected run-1 --offset 50 --json',
])
  .option('-n, --limit <count>', 'the most to list', wholeNumber, 50)
  .option('--offset <count>', 'how many to skip', wholeNumber, 0)
  .action(async (name: string, query: { limit: number; offset: number }) => {
    const page = await (await connectTo(name)).remote.get<RejectedList>('/rejected', query);
    const rows = page.rejected.map((item) => ({ ...item, at: new Date(item.at).toISOString() }));
    await answerPage(page, `--offset ${query.offset + rows.length}`, () =>
      rows.length > 0 || page.has_more || query.offset > 0 ? table(COLUMNS, rows, COLUMNS) : 'Nothing was set aside.',
    );
  });
