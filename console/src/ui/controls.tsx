import { useId } from "preact/hooks";

export function Segments(props: {
  name: string;
  options: Record<string, string>;
  value: string;
  onChange: (value: string) => void;
}) {
  const group = useId();
  return (
    <div class="segments" role="radiogroup" aria-label={props.name}>
      {Object.entries(props.options).map(([value, title]) => (
        <label key={value}>
          <input
            type="radio"
            name={group}
            checked={value === props.value}
            onChange={() => props.onChange(value)}
          />
          {title}
        </label>
      ))}
    </div>
  );
}

export const Search = (props: {
  name: string;
  value: string;
  onChange: (text: string) => void;
}) => (
  <input
    type="search"
    aria-label={props.name}
    placeholder={props.name}
    value={props.value}
    onInput={(event) => props.onChange(event.currentTarget.value)}
  />
);

/** Whether every word that was typed is in one of the texts. */
export function matches(typed: string, texts: (string | null | undefined)[]): boolean {
  const all = texts.join("\n").toLowerCase();
  return typed
    .toLowerCase()
    .split(/\s+/)
    .every((word) => all.includes(word));
}

export interface FieldSpec {
  label: string;
  /** One line of text, unless it says otherwise. A flag's value is "true" or "". */
  kind?: "long" | "lines" | "number" | "flag";
  options?: string[];
  hint?: string;
  placeholder?: string;
  required?: boolean;
}

type FieldProps = FieldSpec & { value: string; onChange: (value: string) => void };

const MOST_FILE_BYTES = 1 << 20;

/** As editors really save it: UTF-8, or UTF-16 with a byte-order mark. */
async function readText(file: File): Promise<string> {
  const data = new Uint8Array(await file.arrayBuffer());
  const encoding = data[0] === 0xff ? "utf-16le" : data[0] === 0xfe ? "utf-16be" : "utf-8";
  return new TextDecoder(encoding).decode(data);
}

function FilePicker({ label, onChange }: FieldProps) {
  function pick(input: HTMLInputElement) {
    const file = input.files?.[0];
    input.setCustomValidity("");
    if (file && file.size > MOST_FILE_BYTES) {
      input.setCustomValidity("That file is over 1 MiB. Choose a smaller one.");
      input.reportValidity();
    } else if (file) {
      void readText(file).then(onChange);
    }
  }
  return (
    <input
      type="file"
      aria-label={`Read a file into: ${label}`}
      onChange={(event) => pick(event.currentTarget)}
    />
  );
}

export function Field(props: FieldProps) {
  const { label, kind, options, hint, placeholder, required, value, onChange } = props;
  const id = useId();
  const common = { id, required, "aria-describedby": hint && `${id}-hint` };
  const typed = {
    ...common,
    value,
    onInput: (event: Event) => onChange((event.currentTarget as HTMLInputElement).value),
  };
  const text = { ...typed, placeholder, spellcheck: false, autocomplete: "off" };

  return (
    <div class={`field ${kind ?? ""}`}>
      <label for={id}>{label}</label>
      {kind === "flag" ? (
        <input
          {...common}
          type="checkbox"
          checked={value === "true"}
          onChange={(event) => onChange(event.currentTarget.checked ? "true" : "")}
        />
      ) : options ? (
        <select {...typed}>
          {options.map((option) => (
            <option key={option}>{option}</option>
          ))}
        </select>
      ) : kind === "lines" ? (
        <>
          <textarea {...text} rows={Math.min(Math.max(value.split("\n").length, 4), 18)} />
          <FilePicker {...props} />
        </>
      ) : (
        <input {...text} inputMode={kind === "number" ? "numeric" : "text"} />
      )}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}
