// Parses numbers as people and spreadsheets write them: with decimal commas, grouping, currency or percent signs.
import { parseDecimal } from '../../support/numbers.js';
import { show } from '../../support/wording.js';
import { decimalAt } from './decimals.js';
import { refuseData } from './errors.js';

type Mark = '.' | ',';

const PLAIN = /^-?\d+(?:\.\d+)?$/;
const CURRENCY = /^([+-]?)\p{Sc}\s?|\s?\p{Sc}$/u;
/** One mark before three digits: 1,234 is a thousand to some and about one to others. */
const EITHER_WAY = /^[+-]?[1-9]\d{0,2}[.,]\d{3}$/;
const GROUPED = /^[+-]?[1-9]\d{0,2}([.,'’\s])\d{3}(?:\1\d{3})*(?:(?!\1)([.,])\d+)?$/;

interface Numeral {
  /** The number without currency, percent sign and grouping, and with its decimal mark as written. */
  readonly bare: string;
  readonly isPercent: boolean;
  /** The decimal mark that it shows or implies. */
  readonly mark?: Mark;
  readonly isGrouped?: boolean;
}

function numeralOf(cell: string): Numeral | undefined {
  if (PLAIN.test(cell)) return { bare: cell, isPercent: false, mark: cell.includes('.') ? '.' : undefined };
  const isPercent = cell.endsWith('%');
  const signed = cell.replace('\u2212', '-');
  const bare = isPercent ? signed.slice(0, -1).trimEnd() : signed.replace(CURRENCY, '$1');
  if (!Number.isNaN(parseDecimal(bare.replace(',', '.'))))
    return { bare, isPercent, mark: /[.,]/.exec(bare)?.[0] as Mark | undefined };
  const [, separator, shown] = GROUPED.exec(bare) ?? [];
  // Four groups between points are far more often an IP address than a number.
  if (!separator || (separator === '.' && !shown && bare.split('.').length > 3)) return undefined;
  const mark = (shown as Mark | undefined) ?? (separator === ',' ? '.' : separator === '.' ? ',' : undefined);
  return { bare: bare.replaceAll(separator, ''), isPercent, mark, isGrouped: true };
}

/** Whether a cell could be a number, whichever decimal mark its file turns out to use. */
export function looksNumeric(cell: string): boolean {
  return numeralOf(cell) !== undefined;
}

/** Reads the numbers of one file, which must all use one decimal mark. */
export class Numerals {
  /** A cell such as 1.234 or 1,234, where nothing else in the file shows that its mark is a decimal one. */
  doubtful: string | undefined;
  /**
   * Once this is true, the file is known to use decimal points, and a reader may parse plain decimals without `read`.
   */
  trustsPoints = false;
  private readonly path: string;
  private readonly delimiter: string | undefined;
  /** The decimal mark that the file's first rows show beyond doubt. */
  private readonly shownMark: Mark | undefined;
  private readonly groupsThousands: boolean;
  private readonly expectsCommas: boolean;
  private isSure = false;
  private first: { mark: Mark; where: string } | undefined;

  constructor(path: string, delimiter?: string, sample: readonly string[] = []) {
    this.path = path;
    this.delimiter = delimiter;
    const sure = sample
      .flatMap((cell) => numeralOf(cell) ?? [])
      .filter((n) => n.mark && !EITHER_WAY.test(n.bare));
    const marks = new Set(sure.map(({ mark }) => mark));
    this.shownMark = marks.size === 1 ? sure[0].mark : undefined;
    this.expectsCommas = this.shownMark ? this.shownMark === ',' : delimiter === ';' || marks.has(',');
    this.groupsThousands =
      this.shownMark !== undefined &&
      (sure.some(({ isGrouped }) => isGrouped) || (delimiter === ',' && this.shownMark === '.'));
  }

  /** The cell's value, or NaN if it is no number. Throws where it could mean two things. */
  read(cell: string, place: () => string): number {
    const plain = decimalAt(cell, 0, cell.length);
    if (!Number.isNaN(plain) && (this.trustsPoints || !cell.includes('.'))) return plain;
    const numeral = numeralOf(cell);
    if (!numeral) return Number.NaN;
    let { bare, mark } = numeral;
    const isEitherWay = !numeral.isGrouped && EITHER_WAY.test(bare);
    if (isEitherWay && this.groupsThousands && mark !== this.shownMark) {
      bare = bare.replace(/[.,]/, '');
      mark = this.shownMark;
    } else if (isEitherWay && mark === ',' && !this.first && !this.expectsCommas) {
      refuseData(
        `${place()}: the comma in ${show(cell)} could group thousands or mark decimals. Save numbers with a decimal point and no grouping.`,
      );
    }
    if (mark) this.noteMark(mark, cell, place);
    if (mark && !this.isSure) {
      this.isSure = !isEitherWay || this.delimiter !== ';';
      this.trustsPoints = this.isSure && mark === '.';
      this.doubtful = this.isSure ? undefined : cell;
    }
    const text = bare.replace(',', '.');
    if (!numeral.isPercent) return parseDecimal(text);
    return /e/i.test(text) ? parseDecimal(text) / 100 : parseDecimal(`${text}e-2`);
  }

  private noteMark(mark: Mark, cell: string, place: () => string): void {
    this.first ??= { mark, where: `${place().slice(this.path.length + 2)} holds ${show(cell)}` };
    if (this.first.mark === mark) return;
    refuseData(
      `${place()} holds ${show(cell)}, but ${this.first.where}. Save numbers with one decimal mark and no grouping of thousands.`,
    );
  }
}
