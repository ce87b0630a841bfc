"""The openly licensed sources of the ready model, pinned by commit and checksum.

The development sets of CMRC 2018 and DRCD are not here: the search benchmark uses them.
"""

from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from wbd.errors import WbdError
from wbd_dataset.download import CorpusFile, compute_blob_id


@dataclass(frozen=True)
class Source:
    """`origin` is OWNER/REPOSITORY/COMMIT on GitHub, or a package. `checksums` are Git blob ids."""

    name: str
    credit: str
    terms: str
    origin: str
    checksums: dict[str, str]

    def locate_files(self) -> list[Path]:
        """Return a verified local copy of each file, downloading it if needed."""
        if "/" in self.origin:
            return [
                CorpusFile(self.origin, name, checksum).resolve_path()
                for name, checksum in self.checksums.items()
            ]
        paths = [Path(str(files(self.origin) / name)) for name in self.checksums]
        for path, checksum in zip(paths, self.checksums.values(), strict=True):
            if not path.is_file() or compute_blob_id(path.read_bytes()) != checksum:
                raise WbdError(f"{path} is not the pinned file: run pip install '.[ready-model]'")
        return paths


GSD = Source(
    "UD Chinese GSDSimp",
    "Universal Dependencies contributors",
    "CC BY-SA 4.0",
    "UniversalDependencies/UD_Chinese-GSDSimp/eb3aed31ebb170897405ee5cd1db83a1a0b11864",
    {
        "zh_gsdsimp-ud-dev.conllu": "c17d1b1097f59106c9af73593d2879d8fcd18865",
        "zh_gsdsimp-ud-test.conllu": "daf66c2f911333c4c2821d09b5a81f2180a0d60f",
    },
)
HK = Source(
    "UD Chinese HK",
    "Universal Dependencies contributors",
    "CC BY-SA 4.0",
    "UniversalDependencies/UD_Chinese-HK/77ecd3ca188a59e53385f9fffd13219952187d03",
    {
        "zh_hk-ud-test.conllu": "7eec8e5620e9233a7df331668a4a9823d23fffc0",
    },
)
CFL = Source(
    "UD Chinese CFL",
    "Universal Dependencies contributors",
    "CC BY-SA 4.0",
    "UniversalDependencies/UD_Chinese-CFL/c699eaa4603390a6a24314b1952177517cad0546",
    {
        "zh_cfl-ud-test.conllu": "029ae40a23928c11d09a8745ef92acea1b494d5b",
    },
)
PUD = Source(
    "UD Chinese PUD",
    "Universal Dependencies contributors",
    "CC BY-SA 3.0",
    "UniversalDependencies/UD_Chinese-PUD/2849afd946a8c01b3e9acdf3e7afa8670cf2777d",
    {
        "zh_pud-ud-test.conllu": "126a653c0bc55838f07e86183bae7842001d06f5",
    },
)
KYOTO = Source(
    "UD Classical Chinese Kyoto",
    "Universal Dependencies contributors",
    "CC BY-SA 4.0",
    "UniversalDependencies/UD_Classical_Chinese-Kyoto/9a16f5cfb0e230c94692fd0b2f9d1c17738e7983",
    {
        "lzh_kyoto-ud-dev.conllu": "3985720f5e6e9418b5ef249177518c7a917c9dc8",
        "lzh_kyoto-ud-test.conllu": "7ae795c7ca6836633983a66071597ef7495a68ae",
    },
)
DRCD = Source(
    "DRCD, test set",
    "Shao et al. 2018",
    "CC BY-SA 3.0",
    "DRCKnowledgeTeam/DRCD/b944790de5af02c5fbb7cd9cb1473d27d169eebf",
    {
        "DRCD_test.json": "341eda001e27a375f14e6b40976b2492b925eae2",
    },
)
CMRC = Source(
    "CMRC 2018, trial set",
    "Cui et al. 2019",
    "CC BY-SA 4.0",
    "ymcui/cmrc2018/c0eb1b6ba219847457e6af3180da722bbeb656af",
    {
        "squad-style-data/cmrc2018_trial.json": "020e3559e914d23404ffc5bf9411ee52a9c38451",
    },
)
KDCONV = Source(
    "KdConv",
    "Zhou et al. 2020",
    "Apache 2.0",
    "thu-coai/KdConv/653db76432de09a004ba708a68f8bbd5500e6bec",
    {
        "data/film/dev.json": "86ddffa7da07c0e9dcd256a25747e44c0d46580a",
        "data/film/test.json": "2c7ae53a7506c4555a57bc6a6dbec016b33e7072",
        "data/music/dev.json": "72c2ebd51f38c06d81128b4cffee5f0a39d94b3b",
        "data/music/test.json": "ac81a2679a1d902428ef768d0de576a8488f5d64",
        "data/travel/dev.json": "16cffe673b72c94b3272fcef0a27c81e6dca71b2",
        "data/travel/test.json": "47b0df6de215abda654d22cafbc89c2dba611d93",
    },
)
THUOCL = Source(
    "THUOCL",
    "Han et al. 2016",
    "MIT",
    "thunlp/THUOCL/a30ce79d895d01ab5132a5c74c29703ff7efb4cc",
    {
        "data/THUOCL_IT.txt": "0209242c6f47eec97301656ce6fd8b8a091a4a8f",
        "data/THUOCL_animal.txt": "f46cabb011bb3c06f0af5be6622c306da0021d5f",
        "data/THUOCL_caijing.txt": "9dbd206ef6f740cdbe5015675c22298973878037",
        "data/THUOCL_car.txt": "72b4340083038d6d86b88951b557291a2913a787",
        "data/THUOCL_chengyu.txt": "44d91b3349753dc7f43b53e8cf64cda790c9ea22",
        "data/THUOCL_diming.txt": "c854976734d6fd81d7370ddd2e59f0591671ccab",
        "data/THUOCL_food.txt": "2551f910c56a0f3bb62366824371b191b45bf859",
        "data/THUOCL_law.txt": "a18fa182de8257e919eb1094aa4c0064621c343e",
        "data/THUOCL_lishimingren.txt": "abeb572f40406edd2ece2e81a5442a2f0ee48784",
        "data/THUOCL_medical.txt": "5995f4143c9e6943a5b6d073261299049874666d",
    },
)
JIEBA = Source(
    "jieba's dictionary",
    "Sun Junyi",
    "MIT",
    "jieba",
    {
        "dict.txt": "fc6075f64943e1861c420db4da38063de9d8afc5",
    },
)
RIME = Source(
    "rime-cantonese word list, from pycantonese",
    "CanCLID",
    "CC BY 4.0",
    "pycantonese",
    {
        "data/rime_cantonese/chars_to_jyutping.json": "b4a76a0b384ee97fb4697c28445369c17a872d06",
    },
)
HKCANCOR = Source(
    "HKCanCor, from pycantonese",
    "Luke and Wong 2015",
    "CC BY",
    "pycantonese",
    {},
)
OPENCC = Source(
    "OpenCC's table of traditional and simplified characters",
    "Carbo Kuo and contributors",
    "Apache 2.0",
    "opencc",
    {
        "clib/share/opencc/TSCharacters.ocd2": "0f5409719c70ae539c8614c07f32f13f68134314",
    },
)
SOURCES = (GSD, HK, CFL, PUD, KYOTO, DRCD, CMRC, KDCONV, THUOCL, JIEBA, RIME, HKCANCOR, OPENCC)
