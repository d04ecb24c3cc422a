<!--
  Classification datasets that resemble real ones. Change size and seed freely, or fix a parameter.
  <natural> draws the columns' skew, correlation, precision and so on; give it any of those to control it.
-->
<suite name="natural" design="sobol" size="140" seed="1">
  <!-- Each factor is a dataset's rank among real ones, from 0 to 1. -->
  <param name="q_classes" min="0" max="1"/>
  <param name="q_nominal" min="0" max="1"/>
  <param name="q_rows" min=".015" max=".99"/>
  <param name="q_attributes" min=".01" max=".995"/>
  <param name="q_balance" min="0" max="1"/>
  <param name="q_missing" min="0" max="1"/>
  <param name="q_concept" min="0" max="1"/>

  <!-- The sizes are about log-logistic. Half of the datasets have two classes, and half no nominal column. -->
  <param name="classes" value="${where(q_classes > .55, min(round(2.5 * (.45 / (1.003 - q_classes)) ** .8), 60), 2)}"/>
  <param name="nominal" value="${where(q_nominal > .5, min(round(.04 + (q_nominal - .5) * 2.6, 2), 1), 0)}"/>
  <param name="attributes" value="${round(2.3 + 14 * (q_attributes / (1 - q_attributes)) ** .72 * (1 - .2 * nominal))}"/>
  <param name="rows" value="${round(max(min(330 * (q_rows / (1 - q_rows)) ** where(q_rows > .5, .95, .6)
                                        * (classes / 2) ** .45, 3e6 / attributes), 10 * classes))}"/>
  <!-- The Dirichlet concentration of the class shares. -->
  <param name="evenness" value="${round(where(q_balance > where(classes > 2, .62, .92), 1e7, .55 * 7 ** q_balance), 2)}"/>
  <!-- The share of columns with missing values. -->
  <param name="incomplete" value="${where(q_missing > where(nominal > 0, .62, .93), round(.08 + 8 ** (5 * (q_missing - 1)) * .7, 2), 0)}"/>
  <param name="concepts" value="tree;rules;tree;neural;rbf;rules"/>
  <param name="concept" value="${where(classes > 4 or attributes > 60 or q_concept > .14 + .3 * nominal ** 2, 'none',
                                       item(concepts, 1 + floor(q_concept * 1000) % len(concepts)))}"/>
  <!-- How far a reported figure may be off. .01 calibrates and measures on 16 times the rows. -->
  <param name="tolerance" value=".04"/>

  <dataset rows="${rows}" target="class" tolerance="${tolerance}">
    <param name="shares" value="${.88 * dirichlet(classes, evenness) + .12 / classes}"/>

    <!-- In most datasets the class comes first, and the columns depend on it. -->
    <repeat count="1" if="concept == 'none'">
      <attgen attname="class" type="fixedprob" cardinality="${classes}" probabilities="${shares}" exact="${evenness > 1000}"/>
      <natural attributes="${attributes}" nominal="${nominal}" parent="class"/>
    </repeat>

    <!-- In the others the class is a random concept on the columns, with label noise. -->
    <repeat count="1" if="concept != 'none'">
      <natural attributes="${attributes}" nominal="${nominal}"/>
      <concept type="${concept}" classes="${classes}" balance="${shares}"
               inputs="${where(attributes > 12, choice('x*1;x*4;x*7', 'x*2;x*5;x*8', 'x*3;x*6;x*9;x*0'), 'x*')}"/>
      <noise attributes="class" rate="${round(.2 * uniform(0, 1) ** 2, 3)}"/>
    </repeat>

    <repeat count="${attributes}" as="column" if="incomplete > 0">
      <missing if="incomplete > uniform(0, 1)" attributes="x${column}" rate="${round(loguniform(.01, 1) * incomplete, 4)}"/>
    </repeat>
  </dataset>
</suite>
