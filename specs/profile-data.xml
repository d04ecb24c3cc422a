<!-- One perturbation at a time, on two concept types. The cells of a replicate share their clean rows. -->
<suite name="profile-data" design="factorial" replicates="5" seed="1">
  <param name="stress"
         values="none;label_noise;attribute_noise;irrelevant;missing;outliers;monotone;imbalance;more_rows;many_rows"/>
  <param name="kind" values="tree;linear"/>
  <dataset rows="${where(stress == 'many_rows', 6400, where(stress == 'more_rows', 1600, 400))}">
    <param name="flip" value="${.2 * (stress == 'label_noise')}"/>
    <param name="rare" value="${where(stress == 'imbalance', .1, .5)}"/>

    <!-- The concept reads z, so that it stays the same when the learner sees exp(2z) instead. -->
    <attgen attname="z" count="5" type="normal" hidden="true"/>
    <attgen attname="x" count="5" type="formula"
            expr="where(${1 * (stress == 'monotone')}, exp(2 * z${index}), z${index})"/>
    <attgen attname="extra" count="${45 * (stress == 'irrelevant')}" type="normal"/>
    <concept attname="class" type="${kind}" inputs="z*" classes="2" balance="${1 - rare};${rare}"/>

    <noise attributes="class" rate="${flip}"/>
    <repeat count="${1 * (stress == 'attribute_noise')}"><noise attributes="x*" stddev=".5"/></repeat>
    <repeat count="${1 * (stress == 'outliers')}"><noise attributes="x*" outliers=".05"/></repeat>
    <repeat count="${1 * (stress == 'missing')}"><missing attributes="x*" rate=".2"/></repeat>

    <!-- Test labels are clean, so that a score shows what noisy training labels did to the model. -->
    <variant name="test" set="flip=0" rows="2000"/>
  </dataset>
</suite>
