import { clusterPath } from "../../api/client";
import { useLive } from "../../api/live";
import type { ImageFamily } from "../../api/types";
import { naturally } from "../../lib/format";
import { Field } from "../../ui/controls";
import { Loaded, Notice } from "../../ui/layout";

interface Props {
  cluster: string;
  pool: string;
  value: string;
  onChange: (image: string) => void;
}

function Family({ family, pool, value, onChange }: Props & { family: ImageFamily }) {
  const newestFirst = [...family.versions].sort((a, b) => naturally(b.version, a.version));
  return (
    <fieldset class="choices">
      <legend>{family.family.replace(/[:/]latest$/, "")}</legend>
      {family.error && <Notice tone="warn" finding={family.error} />}
      {newestFirst.map(({ image, version, latest, offered, used_by }) => (
        <label key={image}>
          <input
            type="radio"
            name="image"
            checked={image === value}
            onChange={() => onChange(image)}
          />
          <span class="name">{version}</span>
          {used_by.includes(pool) && <span class="badge idle">Current</span>}
          {latest && <span class="badge busy">Latest</span>}
          {!offered && <span class="badge warn">Withdrawn</span>}
        </label>
      ))}
    </fieldset>
  );
}

export function ImagePicker(props: Props) {
  const { cluster, pool, value, onChange } = props;
  // Each request asks Azure.
  const images = useLive<{ families: ImageFamily[] }>(clusterPath(cluster, "/images"), {
    restMs: 60_000,
  });
  const families = images.data?.families.filter(({ versions }) =>
    versions.some((version) => version.used_by.includes(pool)),
  );
  const listed = families?.some(({ versions }) => versions.some(({ image }) => image === value));

  return (
    <>
      <Loaded from={images} what="Asking Azure for versions">
        {() => families?.map((family) => <Family key={family.family} {...props} family={family} />)}
      </Loaded>
      <Field
        label="Another image"
        placeholder="A URN or an image’s id"
        value={listed ? "" : value}
        onChange={onChange}
      />
    </>
  );
}
