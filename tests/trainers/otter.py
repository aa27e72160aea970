"""A trainer that plugs in, with a folder that is like no built-in trainer's:

NAME/otter.json
NAME/journal/progress.txt
NAME/snapshots/at-STEP/net/actor.otter
NAME/snapshots/at-STEP/net/shape.json
NAME/snapshots/at-STEP/net/optimizer.state
NAME/snapshots/at-STEP/SEALED
"""

import json
import posixpath

from rlconsole.trainers import Marker, Parser, PublishableLayout, Record, Save, Saves, Sign, Trainer, folders


class OtterParser(Parser):
    def markers(self):
        return (Marker("OTTER "),)

    def feed(self, actor, line):
        match line.split():
            case ["OTTER", step, "fish", fish]:
                return Record(int(step), {"fish": float(fish)}, line)


class OtterLayout(PublishableLayout):
    title = "Otter"
    shape = "otter.json"
    owned = ("otter.json", "journal", "snapshots")
    weight_suffixes = (".otter",)

    @classmethod
    def recognise(cls, connection, folder):
        for text in folders.texts(connection, [f"{folder}/otter.json"], 4096).values():
            settings = json.loads(text)
            logs = list(folders.matching(connection, [f"{folder}/journal"], r"progress\.txt"))
            return cls(connection, folder, settings.pop("name"), logs, settings)
        return None

    def checkpoints(self, notes):
        snapshots = folders.matching(self.connection, [f"{self.folder}/snapshots"], r"at-\d+", strict=True)
        sealed = set(map(posixpath.dirname, folders.matching(self.connection, snapshots, "SEALED", strict=True)))
        by_step = {
            int(path.rpartition("-")[2]): Save(f"{path}/net", "" if path in sealed else "it is not sealed")
            for path in snapshots
        }
        return Saves(f"{self.folder}/snapshots", by_step)

    def files_to_publish(self, checkpoint):
        return {name: checkpoint / name for name in ("actor.otter", "shape.json")}

    def usual_leftovers(self):
        return {"snapshots/, to resume from": r"snapshots/at-\d+/(SEALED|net/(actor\.otter|shape\.json|.*\.state))"}


TRAINER = Trainer(
    name="otter",
    parser=OtterParser,
    reward_keys=("fish",),
    signatures=(Sign("step", "OTTER "),),
    notes=(Sign("run_folder", "Den: ", r"^Den: (.+)"),),
    layout=OtterLayout,
)
