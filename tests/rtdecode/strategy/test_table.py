import pytest

from rtdecode.strategy import table
from rtdecode.strategy.table import choice_messages, read_choices
from streams.errors import InputError
from streams.messages import Choice

HEADER = "subject,trial,choice,outcome,feature_left,feature_right\n"
CLEAN = HEADER + "s1,1,left,1,0.5,2\ns1,2,n/a,n/a,n/a,n/a\ns1,10,right,0,3,4\n"
OPTIONS = ["left", "right"]
TRIALS = [
    Choice(options=OPTIONS, choice="left", outcome=1, features={"left": 0.5, "right": 2}),
    Choice(options=OPTIONS),
    Choice(options=OPTIONS, choice="right", outcome=0, features={"left": 3, "right": 4}),
]


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "choices.csv").write_text(text, encoding="utf-8")
        return tmp_path / "choices.csv"

    return save


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffMy study\n\n" + CLEAN.replace(",", ";").replace("0.5", "0,5") + ";;;;;\n",
        CLEAN.replace("subject", "Subject").replace("feature_", "Feature "),
        HEADER + "s1,10,right,False,3,4\ns1,1, left ,TRUE,.5,2\nS1,2,None,0,1,1\n",
        "trial,feature_RIGHT,feature_left,subject,choice,outcome\n1,2,.5,s1,left,1\n2,,,s1,,\n10,4,3,s1,right,0",
        HEADER + "s1,1.0,left,1.0,0.5,2\ns1,2.0,,,,\ns1,10.0,right,0.0,3,4\n",
    ],
)
def test_a_table_as_people_save_it(saved, text):
    assert choice_messages(saved(text)) == {"s1": TRIALS}


def test_users_name_their_own_columns(saved):
    path = saved(CLEAN.replace(HEADER, "id,n,key,won,size L,feature_2\n"))
    columns = {"subject": "id", "trial": "n", "choice": "key", "outcome": "won"}
    columns |= {"feature_left": "size L", "feature_right": "feature_2"}
    assert choice_messages(path, columns=columns) == {"s1": TRIALS}
    with pytest.raises(InputError, match="choice=response"):
        read_choices(path, {"key": "choice"})
    with pytest.raises(InputError, match=r"no column named .* --column"):
        read_choices(path)


def test_spellings_of_one_label_are_merged(saved):
    path = saved("subject,trial,choice,outcome\n7.0,1,Up,1\n7.0,2,up,0\n7,3,up,0\n7,4,down,1\n")
    ((subject, trials),) = read_choices(path).items()
    assert (subject, trials.options, trials.choices.tolist()) == ("7", ("down", "up"), [1, 1, 1, 0])


def test_without_features_the_options_are_the_choices_of_everyone(saved):
    path = saved("subject,trial,choice,outcome\na,1,1.0,1\nb,1,-1,0\na,2,1,0\nb,2,2,1\n")
    people = read_choices(path)
    assert people["a"].options == ("-1", "1", "2")
    assert [trials.choices.tolist() for trials in people.values()] == [[1, 1], [0, 2]]
    assert people["a"].features is None
    assert list(choice_messages(path, "b")) == ["b"]
    with pytest.raises(InputError, match="no subject 'c'"):
        choice_messages(path, "c")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("s1,11,up,1,1,1", "choice 'up' has no feature column"),
        ("s1,11,left,-1,1,1", "outcome is -1"),
        ("s1,11,left,,1,1", "outcome is missing"),
        ("s1,11,left,1,,1", "feature_left is missing"),
        ("s1,11,left,1,1,big", "feature_right 'big' is not a number"),
        ("s1,11,left,1,1,1e200", r"feature_right 1e\+200 is not within"),
        ("s1,2,left,1,1,1", "subject s1 already has trial 2, on line 3"),
        ("s1,,left,1,1,1", "trial is missing"),
        (",11,left,1,1,1", "subject needs a name"),
    ],
)
def test_a_bad_row_is_named_by_its_line(saved, row, message):
    with pytest.raises(InputError, match=f"choices.csv, line 5: {message}"):
        read_choices(saved(CLEAN + row))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER, "no trials"),
        ("subject,trial,choice,outcome\na,1,x,1", "at least 2 different options"),
        ("subject,trial,choice,outcome,feature_x\na,1,x,1,1", "It has 1: feature_x"),
        (HEADER.strip() + ",Feature_LEFT\na,1,left,1,1,1,2", "both feature_left and Feature_LEFT"),
        (
            "subject,trial,choice,outcome\n" + "".join(f"a,{n},{n},1\n" for n in range(6)),
            "line 7: choice '5' is one option too many",
        ),
    ],
)
def test_a_bad_table_says_why(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_choices(saved(text))


def test_too_long_a_session_is_refused(saved):
    rows = "".join(f"a,{n},left,1,1,1\n" for n in range(table.MAX_TRIALS + 1))
    with pytest.raises(InputError, match="more than 50,000 trials"):
        read_choices(saved(HEADER + rows))
