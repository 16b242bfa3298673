import matplotlib.pyplot as plt

from pmhist import demo


def test_demo_beats_a_normal_and_saves_its_figure(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    demo.main()
    printed = capsys.readouterr().out
    best, second = (line for line in printed.splitlines() if line.startswith(("pmhist", "normal")))
    assert best.startswith("pmhist")
    assert "convergence" not in best + second
    # Given the species, the difference is 6.9 mm.
    mean, _, sd = best.split()[1:4]
    assert abs(float(mean) - 6.9) < 2 * float(sd)
    assert plt.imread(tmp_path / "pmhist-demo.png").std() > 0
