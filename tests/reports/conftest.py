import shutil

import pytest

FLAGS = "gpu quic background-networking component-update sync"


@pytest.fixture(scope="package")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on the PATH: source .ci/setup.d/chromium.sh")
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        flags = ["--no-first-run", *(f"--disable-{name}" for name in FLAGS.split())]
        instance = driver.chromium.launch(executable_path=chromium, args=flags)
        yield instance
        instance.close()


@pytest.fixture
def page(browser):
    """A page that fails the test if a script opens a dialog or fails."""
    browser_page, errors = browser.new_page(), []
    browser_page.on("dialog", lambda dialog: (errors.append(dialog.message), dialog.dismiss()))
    browser_page.on("pageerror", errors.append)
    yield browser_page
    browser_page.close()
    assert not errors


@pytest.fixture(scope="package")
def hostile():
    return "<script>alert(1)</script>$\\x$"


@pytest.fixture(scope="package")
def db(tmp_path_factory, hostile):
    import datagen
    from datagen.experiments import learner
    from datagen.experiments.evaluation import evaluation

    suite = """<suite name="s" design="factorial" replicates="2"><param name="stress" values="none;flip"/>
      <dataset rows="100"><attgen attname="x" count="3" type="normal"/><concept type="linear"/>
      <noise attributes="class" rate="${.2 * (stress == 'flip')}"/></dataset></suite>"""
    path = tmp_path_factory.mktemp("odd ?#") / "all.db"
    datagen.run(
        db=path,
        data=suite,
        algorithms={hostile: "naive_bayes", "_tree": learner("tree", min_samples_leaf=2)},
        evaluation=[evaluation(name, repeats=3, test_rows=200) for name in ("biasvariance", "curve")],
        jobs=1,
    )
    return path
