<!--
  Classification datasets that resemble real ones. The shipped tables were measured on them, so a change here
  needs a rebuild. specs/natural.xml is the suite for users.

  Each column follows a latent score, which mixes the effect of the row's class with the value of another
  column. Every cause is written or summed out, so the Bayes error is known. In some datasets the classes
  are hidden groups, and the target is a random concept on the columns instead.
-->
<suite name="natural" design="sobol" size="140" seed="1">
  <!-- Each factor is a dataset's rank among all, from 0 to 1. The parameters below give it a distribution. -->
  <param name="q_classes" min="0" max="1"/>
  <param name="q_nominal" min="0" max="1"/>
  <param name="q_rows" min=".015" max=".99"/>
  <param name="q_attributes" min=".01" max=".995"/>
  <param name="q_separation" min=".02" max=".98"/>
  <param name="q_cohesion" min=".02" max=".98"/>
  <param name="q_skew" min=".02" max=".98"/>
  <param name="q_precision" min=".02" max=".98"/>
  <param name="q_balance" min="0" max="1"/>
  <param name="q_missing" min="0" max="1"/>
  <param name="q_concept" min="0" max="1"/>

  <param name="classes" value="${where(q_classes > .55, min(round(2.5 * (.45 / (1.003 - q_classes)) ** .8), 60), 2)}"/>
  <param name="nominal" value="${where(q_nominal > .5, min(round(.04 + (q_nominal - .5) * 2.6, 2), 1), 0)}"/>
  <param name="rows" value="${round(max(min(330 * (q_rows / (1 - q_rows)) ** where(q_rows > .5, .95, .6)
                                        * (classes / 2) ** .45, 3e6 / attributes), 10 * classes))}"/>
  <param name="attributes" value="${round(2 + 14 * (q_attributes / (1 - q_attributes)) ** .72 * (1 - .2 * nominal) + .3)}"/>
  <!-- The class separation in one column, in standard deviations. -->
  <param name="separation" value="${round(1.02 * (q_separation / (1 - q_separation)) ** .33 * (classes / 2) ** .5
                                         * (1.25 - .6 * q_skew) * (.85 + .3 * q_rows), 3)}"/>
  <!-- The typical correlation of a column with the one that it follows. -->
  <param name="cohesion" value="${round(sigmoid(.25 + .7 * q_precision - .6 * nominal + .75 * log(q_cohesion / (1 - q_cohesion))), 3)}"/>
  <param name="skew" value="${round(1.6 * sigmoid(-.85 + .8 * log(q_skew / (1 - q_skew))), 3)}"/>
  <!-- The number of rounding steps in one standard deviation. -->
  <param name="precision" value="${round(1.3 + 27 * (q_precision / (1 - q_precision)) ** 1.9 * (1 - .75 * nominal), 1)}"/>
  <!-- The Dirichlet concentration of the class probabilities. -->
  <param name="evenness" value="${round(where(q_balance > where(classes > 2, .62, .92), 1e7, .55 * 7 ** q_balance), 2)}"/>
  <!-- The fraction of columns with missing values. -->
  <param name="incomplete" value="${where(q_missing > where(nominal > 0, .62, .93), round(.08 + 8 ** (5 * (q_missing - 1)) * .7, 2), 0)}"/>
  <param name="concepts" value="tree;rules;linear;neural;rbf;combi;tree;rules;neural;parity"/>
  <param name="concept" value="${where(classes > 4 or attributes > 60 or q_concept > .14 + .3 * nominal ** 2, 'none',
                                       item(concepts, 1 + floor(q_concept * 1000) % len(concepts)))}"/>

  <dataset rows="${rows}" target="class">
    <param name="source" value="${where(concept == 'none', 'class', 'group')}"/>
    <param name="shares" value="${.88 * dirichlet(classes, evenness) + .12 / classes}"/>
    <param name="modes" value="${where(classes > 12, 2, choice(1, 2, 3, 3, 4))}"/>
    <param name="blur" value="${round((modes > 1) * uniform(.25, 1 + .8 * q_rows), 2)}"/>
    <param name="hubs" value="${ceil(min(attributes, 40) * uniform(.1, .9) * (1.08 - cohesion))}"/>
    <!-- The heterogeneity of the columns: near 0 for the channels of one instrument. -->
    <param name="variety" value="${uniform(0, 1.45) + .3 * (nominal > 0)}"/>
    <param name="nominals" value="${ceil(nominal * attributes - .2)}"/>
    <!-- The probabilities of the column types. -->
    <param name="derived" value="${max(uniform(-.25, .35) + .35 * (cohesion - .6), 0)}"/>
    <param name="constant" value="${max(uniform(-.3, .16), 0)}"/>
    <param name="bounded" value="${min(uniform(.1, 1) * max(1.25 - skew, .45) ** 2, .95)}"/>
    <param name="sparse" value="${max(uniform(-1.6, .95) + min(attributes / 300, .4), 0) ** 2 * min(.3 + skew, 1.2)}"/>
    <param name="binary" value="${min(uniform(-.1, .6) + attributes / 90, 1)}"/>
    <!-- In a wide table, most labels are rare. -->
    <param name="rarity" value="${max(log(attributes / 9), 0) * uniform(.5, 1.8)}"/>
    <param name="rotation" value="${randint(1, attributes)}"/>

    <attgen attname="${source}" hidden="${concept != 'none'}" type="fixedprob" cardinality="${classes}"
            probabilities="${shares}" exact="${evenness > 1000}"/>
    <attgen attname="mode" hidden="true" type="fixedprob" cardinality="${modes}"/>

    <repeat count="${attributes}" as="position">
      <param name="x" value="x${position}"/>
      <!-- The column's index in the causal order. The class acts on some of the first 40 directly. -->
      <param name="j" value="${(position + rotation) % attributes + 1}"/>
      <param name="link" value="${where(j == 1, 0, choice(1, 1, 1, -1) * min(cohesion ** (3 * uniform(0, 1) ** (1.25 + min(attributes / 80, .6))), .9995)
                                   * where(.08 > uniform(0, 1), 0, 1))}"/>
      <param name="pull" value="${separation * loguniform(.55, 1.8) * sqrt(1 - link ** 2) / j ** .18}"/>
      <param name="effect" value="${where(j == 1 or 40 >= j and pull > .3 * separation, pull, 0)}"/>
      <param name="spread" value="${round(sqrt((1 - link ** 2) / (1 + effect ** 2)), 4)}"/>
      <param name="followed" value="${where(j > 1, 'score', '')}${where(j > 1, randint(1, max(min(j - 1, hubs), 1)), 0)}"/>
      <param name="own" value="${where(effect > 0, 'shift', '')}${where(effect > 0, j, 0)}"/>
      <param name="mean" value="(${round(link, 3)} * ${followed} + ${round(effect * spread, 4)} * ${own})"/>

      <repeat count="${where(effect > 0, 1, 0)}">
        <!-- Sines of random frequency give each class, and each of its modes, its own mean. -->
        <attgen attname="shift${j}" hidden="true" type="formula"
                expr="sin(${round(uniform(0, 99), 3)} * (position(${source}) + 1)) + sin(${round(uniform(0, 99), 3)} * (position(${source}) + 1.4))
                      + ${blur} * sin(${round(uniform(0, 99), 3)} * (position(${source}) + .23 * position(mode) + 1))"/>
      </repeat>

      <param name="is_nominal" value="${nominals > (position * 997 + rotation) % attributes}"/>
      <param name="follows_numbers" value="${position > 2 and j > hubs + 2 and ((position - 1) * 997 + rotation) % attributes >= nominals
                                             and ((position - 2) * 997 + rotation) % attributes >= nominals}"/>
      <param name="kind" value="${where(is_nominal, 'nominal',
                                  where(follows_numbers and derived > uniform(0, 1), 'derived',
                                  where(j > hubs + 8 and constant > uniform(0, 1), 'constant',
                                  where(j > 2 and sparse > uniform(0, 1), 'sparse',
                                  where(bounded > uniform(0, 1), 'bounded', 'skewed')))))}"/>
      <param name="is_hub" value="${where(j > hubs, 0, 1)}"/>
      <param name="steps" value="${precision * loguniform(.12, 6) ** variety + where(j > 2, .08, .5)}"/>
      <param name="decimals" value="${min(max(round(log(steps) / 2.3 + uniform(-1.2, .8)), 0), 6)}"/>
      <param name="step" value="${10 ** -decimals}"/>
      <param name="sigma" value="${round(min(skew * loguniform(.3, 3) ** min(.25 + variety, 1.2), 2.2), 3)}"/>
      <param name="median" value="${round(steps * step / sigma / (1 + sigma), decimals + 3)}"/>

      <repeat count="${where(kind == 'skewed', 1, 0)}">
        <attgen attname="${x}" type="lognormal" decimals="${decimals}"
                mu="log(${median}) + ${sigma} * ${mean}" sigma="${sigma * spread}"/>
        <repeat count="${is_hub}">
          <attgen attname="score${j}" hidden="true" type="formula" expr="log(max(${x}, ${min(step, median) / 3}) / ${median}) / ${sigma}"/>
        </repeat>
      </repeat>

      <repeat count="${where(kind == 'sparse', 1, 0)}">
        <param name="odds" value="${round(uniform(-1.2, 2.2) + 3 * min(sparse, 1.3), 2)}"/>
        <attgen attname="${x}" type="combi" decimals="${decimals}">
          <attgen weight="exp(${odds} - 1.8 * ${mean})" type="constant" value="0"/>
          <attgen weight="1" type="lognormal" mu="log(${median + step}) + ${round(.7 * sigma, 3)} * ${mean}" sigma="${sigma * spread}"/>
        </attgen>
        <repeat count="${is_hub}">
          <attgen attname="score${j}" hidden="true" type="formula" expr="where(${x} > 0, 1.2, -.6)"/>
        </repeat>
      </repeat>

      <repeat count="${where(kind == 'bounded', 1, 0)}">
        <param name="width" value="${loguniform(2.5, 9)}"/>
        <param name="top" value="${round(ceil(steps * width) * step, decimals)}"/>
        <param name="unit" value="${round(top / width, decimals + 3)}"/>
        <param name="middle" value="${round(top * uniform(.3, 1), decimals + 3)}"/>
        <attgen attname="${x}" type="normal" decimals="${decimals}" min="0" max="${top}"
                mean="min(max(${middle} + ${unit} * ${mean}, 0), ${top})" stddev="${unit * spread}"/>
        <repeat count="${is_hub}">
          <attgen attname="score${j}" hidden="true" type="formula" expr="(${x} - ${.8 * middle + .1 * top}) / ${.85 * unit}"/>
        </repeat>
      </repeat>

      <repeat count="${where(kind == 'derived', 1, 0)}">
        <attgen attname="${x}" type="formula" decimals="6" expr="x${position - 1} + ${choice(1, 1, 2, -1)} * x${position - 2}"/>
      </repeat>

      <repeat count="${where(kind == 'constant', 1, 0)}">
        <attgen attname="${x}" type="constant" value="0"/>
      </repeat>

      <repeat count="${where(kind == 'nominal', 1, 0)}">
        <param name="labels" value="${where(binary > uniform(0, 1), 2, round(2 + min(uniform(0, 1) ** where(rows > 800, -.8, -1.6), 40)))}"/>
        <param name="unevenness" value="${loguniform(.4, 2) ** min(variety, 1.3)}"/>
        <attgen attname="${x}" type="combi">
          <repeat count="${labels}" as="v">
            <attgen type="constant" value="level ${v}"
                    weight="exp(${round(unevenness * uniform(-1, 1) + (v == 1) * rarity * uniform(.4, 1.4), 2)} + ${round((2 * v - labels - 1) / labels * 1.8 / max(spread, .3), 2)} * ${mean})"/>
          </repeat>
        </attgen>
        <repeat count="${is_hub}">
          <attgen attname="score${j}" hidden="true" type="transition" parent="${x}">
            <repeat count="${labels}" as="v">
              <attgen type="constant" value="${round((2 * v - labels - 1) / labels * 1.6, 2)}"/>
            </repeat>
          </attgen>
        </repeat>
      </repeat>

      <repeat count="${where(incomplete > uniform(0, 1), 1, 0)}">
        <missing attributes="${x}" rate="${round(loguniform(.01, 1) * incomplete, 4)}"
                 mechanism="${where(kind == 'skewed' and steps * spread > 1, choice('mcar', 'mnar'), 'mcar')}"/>
      </repeat>
    </repeat>

    <repeat count="${where(concept == 'none', 0, 1)}">
      <repeat count="${where(concept == 'parity', 0, 1)}">
        <concept attname="class" type="${concept}" classes="${classes}" balance="${shares}"
                 inputs="${where(attributes > 12, choice('x*1;x*4;x*7', 'x*2;x*5;x*8', 'x*3;x*6;x*9;x*0'), 'x*')}"/>
      </repeat>
      <repeat count="${where(concept == 'parity', 1, 0)}">
        <concept attname="class" type="parity" classes="${classes}" balance="${shares}"
                 inputs="x${(-rotation - 1) % attributes + 1};x${-rotation % attributes + 1}"/>
      </repeat>
      <noise attributes="class" rate="${round(.2 * (1 - q_separation) ** 2, 3)}"/>
    </repeat>
  </dataset>
</suite>
